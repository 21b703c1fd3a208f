"""The Open Inference Protocol (KServe V2), for callers of MLServer, KServe and Triton.

Only a server imports the messages here. tritonclient's and KServe's have the same names, and one
process cannot hold both.
"""
