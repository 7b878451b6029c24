<solr/>
