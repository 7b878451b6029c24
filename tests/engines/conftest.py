from tests.hadoop_cluster import dead_address, hadoop, hdfs_folder  # noqa: F401
