"""What any program needs: Arrow streams, certificates, processes, text files and phrases."""
