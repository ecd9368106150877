import com.amazonaws.services.dynamodbv2.streamsadapter.AmazonDynamoDBStreamsAdapterClient;
import com.amazonaws.services.dynamodbv2.streamsadapter.StreamsSchedulerFactory;
import com.amazonaws.services.dynamodbv2.streamsadapter.model.DynamoDBStreamsProcessRecordsInput;
import com.amazonaws.services.dynamodbv2.streamsadapter.polling.DynamoDBStreamsPollingConfig;
import com.amazonaws.services.dynamodbv2.streamsadapter.processor.DynamoDBStreamsShardRecordProcessor;
import java.net.URI;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.awscore.client.builder.AwsClientBuilder;
import software.amazon.awssdk.http.apache.ApacheHttpClient;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.cloudwatch.CloudWatchAsyncClient;
import software.amazon.awssdk.services.dynamodb.DynamoDbAsyncClient;
import software.amazon.awssdk.services.dynamodb.streams.DynamoDbStreamsClient;
import software.amazon.kinesis.common.ConfigsBuilder;
import software.amazon.kinesis.common.InitialPositionInStream;
import software.amazon.kinesis.common.InitialPositionInStreamExtended;
import software.amazon.kinesis.exceptions.KinesisClientLibException;
import software.amazon.kinesis.lifecycle.events.*;
import software.amazon.kinesis.metrics.NullMetricsFactory;
import software.amazon.kinesis.processor.RecordProcessorCheckpointer;

/** Follows the stream with that ARN, and prints each record's shard, key and version. */
public class Follow {
  static final URI ENDPOINT =
      URI.create(System.getenv().getOrDefault("GLOBALTABLES_ENDPOINT", "http://127.0.0.1:8000"));
  // The library wants a CloudWatch client. The test listens at this address, to prove it idle.
  static final URI ELSEWHERE =
      URI.create(System.getenv().getOrDefault("AWS_ENDPOINT_URL", ENDPOINT.toString()));

  public static void main(String[] arguments) {
    var streamArn = arguments[0];
    var region = Region.of(streamArn.split(":")[3]);
    var streams = DynamoDbStreamsClient.builder().httpClient(ApacheHttpClient.create());
    var adapter = new AmazonDynamoDBStreamsAdapterClient(at(ENDPOINT, streams, region), region);
    var start = InitialPositionInStreamExtended.newInitialPosition(InitialPositionInStream.TRIM_HORIZON);
    var configs = new ConfigsBuilder(
        StreamsSchedulerFactory.createSingleStreamTracker(streamArn, start),
        "follower",
        adapter,
        at(ENDPOINT, DynamoDbAsyncClient.builder(), region),
        at(ELSEWHERE, CloudWatchAsyncClient.builder(), region),
        "worker-1",
        Printer::new);

    var leases = configs.leaseManagementConfig().leaseAssignmentIntervalMillis(1000L);
    // Or it asks EC2's metadata address, whatever AWS_EC2_METADATA_DISABLED says.
    leases.workerUtilizationAwareAssignmentConfig().disableWorkerMetrics(true);
    var polling = new DynamoDBStreamsPollingConfig(adapter).idleTimeBetweenReadsInMillis(200);
    StreamsSchedulerFactory.createScheduler(
            configs.checkpointConfig(),
            configs.coordinatorConfig().parentShardPollIntervalMillis(500),
            leases,
            configs.lifecycleConfig(),
            configs.metricsConfig().metricsFactory(new NullMetricsFactory()),
            configs.processorConfig(),
            configs.retrievalConfig().retrievalSpecificConfig(polling),
            adapter)
        .run();
  }

  static <B extends AwsClientBuilder<B, C>, C> C at(URI endpoint, B builder, Region region) {
    return builder
        .region(region)
        .endpointOverride(endpoint)
        .credentialsProvider(() -> AwsBasicCredentials.create("dummy", "dummy"))
        .build();
  }

  static class Printer implements DynamoDBStreamsShardRecordProcessor {
    String shard;

    public void initialize(InitializationInput input) {
      shard = input.shardId();
    }

    public void processRecords(DynamoDBStreamsProcessRecordsInput input) {
      for (var each : input.records()) {
        var item = each.getRecord().dynamodb().newImage();
        System.out.println("record " + shard + " " + item.get("pk").s() + " " + item.get("version").n());
      }
      checkpoint(input.checkpointer());
    }

    public void shardEnded(ShardEndedInput input) {
      checkpoint(input.checkpointer());
    }

    public void shutdownRequested(ShutdownRequestedInput input) {
      checkpoint(input.checkpointer());
    }

    public void leaseLost(LeaseLostInput input) {}

    static void checkpoint(RecordProcessorCheckpointer checkpointer) {
      try {
        checkpointer.checkpoint();
      } catch (KinesisClientLibException error) {
        throw new IllegalStateException(error);
      }
    }
  }
}
