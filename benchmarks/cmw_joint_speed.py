"""Times all stages of `cmw_joint` against gensim's FastText, one after the other.

FastText's epochs all cost the same, so `--peer-epochs` may time fewer and scale them.
"""

from benchmarks.cmw_joint_peers import OURS, train_ours
from benchmarks.gensim_speed import compile_kernel
from benchmarks.peers import train_peer
from benchmarks.probes import Probes
from benchmarks.runs import Runs, argument_parser, print_header, print_row


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--peer-epochs", type=int)
    arguments = parser.parse_args()
    runs, peer_epochs = Runs(arguments), arguments.peer_epochs or arguments.epochs
    unseen = Probes.read(arguments.data, runs.corpus).unseen_words()
    compile_kernel()
    ours = train_ours(runs, unseen)
    ours.save(runs.folder / f"{OURS}.npz")
    theirs = train_peer("FastText", runs.corpus, peer_epochs, runs.folder_of(peer_epochs), unseen)
    seconds = theirs.seconds * runs.epochs / peer_epochs
    print_header("", "Seconds", "File, MB")
    print_row("FastText", f"{seconds:,.0f}", f"{theirs.file_bytes / 1e6:,.0f}")
    print_row(f"`{OURS}`", f"{ours.seconds:,.0f}", f"{ours.file_bytes / 1e6:,.0f}")
    print_row(
        "Ratio", f"{seconds / ours.seconds:.1f}", f"{theirs.file_bytes / ours.file_bytes:.1f}"
    )


if __name__ == "__main__":
    main()
