import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.util.Map;
import software.amazon.awssdk.auth.credentials.AwsBasicCredentials;
import software.amazon.awssdk.awscore.retry.AwsRetryStrategy;
import software.amazon.awssdk.regions.Region;
import software.amazon.awssdk.services.dynamodb.DynamoDbClient;
import software.amazon.awssdk.services.dynamodb.model.*;

/** Makes a global table, loses a write in a partition, and meets an outage. */
public class Smoke {
  static final String ENDPOINT =
      System.getenv().getOrDefault("GLOBALTABLES_ENDPOINT", "http://127.0.0.1:8000");
  static final String TABLE = "orders";
  static final AttributeValue ID = AttributeValue.fromS("order-1");
  static final HttpClient HTTP = HttpClient.newHttpClient();

  public static void main(String[] arguments) throws Exception {
    try (var us = client(Region.US_EAST_1); var eu = client(Region.EU_WEST_1)) {
      us.createTable(table -> table
          .tableName(TABLE)
          .keySchema(key -> key.attributeName("id").keyType(KeyType.HASH))
          .attributeDefinitions(id -> id.attributeName("id").attributeType(ScalarAttributeType.S))
          .billingMode(BillingMode.PAY_PER_REQUEST));
      us.updateTable(table -> table
          .tableName(TABLE)
          .replicaUpdates(update -> update.create(replica -> replica.regionName("eu-west-1"))));
      admin("wait", "{}");
      eu.waiter().waitUntilTableExists(table -> table.tableName(TABLE));

      admin("faults/isolate", "{\"region\": \"eu-west-1\"}");
      putIfNew(us, "shipped");
      System.out.println("cut off, eu-west-1 reads " + statusIn(eu));
      putIfNew(eu, "cancelled");

      admin("heal", "{}");
      admin("wait", "{}");
      System.out.println("healed, us-east-1 reads " + statusIn(us));
      try {
        putIfNew(us, "new");
      } catch (ConditionalCheckFailedException error) {
        System.out.println("a third order: " + error.awsErrorDetails().errorCode());
      }

      admin("faults/outage", "{\"region\": \"us-east-1\"}");
      try {
        statusIn(us);
      } catch (InternalServerErrorException error) {
        System.out.println("in an outage: " + error.awsErrorDetails().errorCode());
      }
      admin("heal", "{}");
    }
  }

  static DynamoDbClient client(Region region) {
    return DynamoDbClient.builder()
        .region(region)
        .endpointOverride(URI.create(ENDPOINT))
        .credentialsProvider(() -> AwsBasicCredentials.create("dummy", "dummy"))
        .overrideConfiguration(it -> it.retryStrategy(AwsRetryStrategy.doNotRetry()))
        .build();
  }

  static void admin(String route, String json) throws Exception {
    var request = HttpRequest.newBuilder(URI.create(ENDPOINT + "/_admin/v1/" + route))
        .header("content-type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofString(json));
    var response = HTTP.send(request.build(), HttpResponse.BodyHandlers.ofString());
    if (response.statusCode() != 200) {
      throw new IllegalStateException(route + ": " + response.body());
    }
  }

  static void putIfNew(DynamoDbClient client, String status) {
    client.putItem(put -> put
        .tableName(TABLE)
        .item(Map.of("id", ID, "status", AttributeValue.fromS(status)))
        .conditionExpression("attribute_not_exists(id)"));
  }

  static String statusIn(DynamoDbClient client) {
    var found = client.getItem(get -> get.tableName(TABLE).key(Map.of("id", ID)));
    return found.hasItem() ? found.item().get("status").s() : "nothing";
  }
}
