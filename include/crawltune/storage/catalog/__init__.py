"""What a crawl consists of at each commit, and who may write or is reading: manifest, lease and readers."""
