import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.TableResult;

/** Runs a file of SQL, a statement a line, on a Flink cluster in this JVM. Usage: FILE KEY=VALUE... */
public class FlinkJob {
    public static void main(String[] args) {
        try {
            Configuration settings = new Configuration();
            for (int i = 1; i < args.length; i++) {
                String[] setting = args[i].split("=", 2);
                settings.setString(setting[0], setting[1]);
            }
            TableEnvironment flink = TableEnvironment.create(settings);
            TableResult last = null;
            for (String statement : Files.readAllLines(Path.of(args[0]))) {
                last = flink.executeSql(statement);
            }
            last.await();
            System.exit(0);
        } catch (Throwable failure) {
            // The cluster's threads would keep the JVM alive.
            failure.printStackTrace();
            System.exit(1);
        }
    }
}
