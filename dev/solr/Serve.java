import org.apache.solr.embedded.JettyConfig;
import org.apache.solr.embedded.JettySolrRunner;

/** Serves the Solr home in the first argument on 127.0.0.1, at the port in the second. */
public class Serve {
  public static void main(String[] arguments) throws Exception {
    JettyConfig config = JettyConfig.builder().setContext("/solr").setPort(Integer.parseInt(arguments[1])).build();
    new JettySolrRunner(arguments[0], config).start();
    Thread.currentThread().join();
  }
}
