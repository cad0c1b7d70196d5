import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** What Sums does, on Flink. A task manager prints each sum after the job's name. */
public class FlinkSums {
  public static void main(String[] args) throws Exception {
    String dir = args[0], name = args[1];
    StreamExecutionEnvironment flink = StreamExecutionEnvironment.getExecutionEnvironment();
    flink.setRuntimeMode(RuntimeExecutionMode.BATCH);
    flink.fromSequence(0, 999)
        .map(n -> {
          if (n == 0) {
            Gates.note(dir);
            Gates.await(dir, "work");
          }
          return Tuple2.of(n % 3, n);
        })
        .returns(Types.TUPLE(Types.LONG, Types.LONG))
        .keyBy(pair -> pair.f0, Types.LONG)
        .sum(1)
        .print(name);
    flink.execute(name);
  }
}
