"""After the chains: free-space carving, and a dense scan's fine detail."""
