"""Ours: CMW's stems inside the joint hierarchy."""
