<!-- The suffixes mean what they do in Solr's default schema. One field is a number, so that a test can be refused. -->
<schema name="pages" version="1.7">
  <fieldType name="string" class="solr.StrField"/>
  <fieldType name="date" class="solr.DatePointField"/>
  <fieldType name="float" class="solr.FloatPointField"/>
  <fieldType name="text" class="solr.TextField">
    <analyzer><tokenizer name="standard"/><filter name="lowercase"/></analyzer>
  </fieldType>
  <field name="id" type="string" required="true"/>
  <field name="metadata_size_txt" type="float" multiValued="true"/>
  <dynamicField name="*_s" type="string"/>
  <dynamicField name="*_t" type="text"/>
  <dynamicField name="*_txt" type="text" multiValued="true"/>
  <dynamicField name="*_dt" type="date"/>
  <dynamicField name="*_f" type="float"/>
  <uniqueKey>id</uniqueKey>
</schema>
