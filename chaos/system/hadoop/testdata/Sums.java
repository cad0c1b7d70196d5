import java.util.*;
import java.util.stream.*;
import org.apache.spark.SparkConf;
import org.apache.spark.api.java.JavaSparkContext;
import scala.Tuple2;

/** Sums the numbers below 1,000 by their remainder of 3, in a shuffle. See Gates for its folder. */
public class Sums {
  public static void main(String[] args) throws Exception {
    String dir = args[0];
    try (JavaSparkContext spark = new JavaSparkContext(new SparkConf())) {
      Map<Integer, Integer> sums = spark.parallelize(IntStream.range(0, 1000).boxed().collect(Collectors.toList()), 8)
          .mapPartitions(numbers -> {
            Gates.note(dir);
            Gates.await(dir, "work");
            return numbers;
          })
          .mapToPair(n -> new Tuple2<>(n % 3, n))
          .reduceByKey(Integer::sum, 2)
          .collectAsMap();
      System.out.println("sums " + new TreeMap<>(sums).values());
      Gates.await(dir, "end");
    }
  }
}
