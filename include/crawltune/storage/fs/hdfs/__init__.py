"""Files on HDFS, through WebHDFS."""
