import java.net.InetSocketAddress;
import org.apache.hadoop.hive.conf.HiveConf;
import org.apache.hadoop.hive.metastore.HiveMetaStore;
import org.apache.hadoop.hive.metastore.api.ThriftHiveMetastore;
import org.apache.hadoop.hive.metastore.txn.TxnDbUtil;
import org.apache.thrift.server.TThreadPoolServer;
import org.apache.thrift.transport.TServerSocket;

/** Serves Hive's own metastore at a host and a port. Hive's launcher would listen on every address. */
public class Metastore {
    public static void main(String[] args) throws Exception {
        var settings = new HiveConf(HiveMetaStore.HMSHandler.class);
        TxnDbUtil.prepDb(settings);
        var handler = HiveMetaStore.newRetryingHMSHandler("metastore", settings, false);
        var socket = new TServerSocket(new InetSocketAddress(args[0], Integer.parseInt(args[1])));
        var processor = new ThriftHiveMetastore.Processor<ThriftHiveMetastore.Iface>(handler);
        new TThreadPoolServer(new TThreadPoolServer.Args(socket).processor(processor).minWorkerThreads(1)).serve();
    }
}
