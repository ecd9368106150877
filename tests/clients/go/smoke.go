// Makes a global table, loses a write in a partition, and meets an outage.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb"
	"github.com/aws/aws-sdk-go-v2/service/dynamodb/types"
)

type item = map[string]types.AttributeValue

var (
	ctx      = context.Background()
	endpoint = cmp.Or(os.Getenv("GLOBALTABLES_ENDPOINT"), "http://127.0.0.1:8000")
	table    = aws.String("orders")
	id       = &types.AttributeValueMemberS{Value: "order-1"}
)

func main() {
	us, eu := client("us-east-1"), client("eu-west-1")
	must(us.CreateTable(ctx, &dynamodb.CreateTableInput{
		TableName:            table,
		KeySchema:            []types.KeySchemaElement{{AttributeName: aws.String("id"), KeyType: "HASH"}},
		AttributeDefinitions: []types.AttributeDefinition{{AttributeName: aws.String("id"), AttributeType: "S"}},
		BillingMode:          types.BillingModePayPerRequest,
	}))
	replica := &types.CreateReplicationGroupMemberAction{RegionName: aws.String("eu-west-1")}
	must(us.UpdateTable(ctx, &dynamodb.UpdateTableInput{
		TableName: table, ReplicaUpdates: []types.ReplicationGroupUpdate{{Create: replica}},
	}))
	admin("wait", `{}`)
	must(dynamodb.NewTableExistsWaiter(eu).WaitForOutput(ctx, &dynamodb.DescribeTableInput{TableName: table}, time.Minute))

	admin("faults/isolate", `{"region": "eu-west-1"}`)
	must(putIfNew(us, "shipped"))
	fmt.Println("cut off, eu-west-1 reads", must(statusIn(eu)))
	must(putIfNew(eu, "cancelled"))

	admin("heal", `{}`)
	admin("wait", `{}`)
	fmt.Println("healed, us-east-1 reads", must(statusIn(us)))
	var taken *types.ConditionalCheckFailedException
	if _, err := putIfNew(us, "new"); errors.As(err, &taken) {
		fmt.Println("a third order:", taken.ErrorCode())
	}

	admin("faults/outage", `{"region": "us-east-1"}`)
	var down *types.InternalServerError
	if _, err := statusIn(us); errors.As(err, &down) {
		fmt.Println("in an outage:", down.ErrorCode())
	}
	admin("heal", `{}`)
}

func client(region string) *dynamodb.Client {
	return dynamodb.New(dynamodb.Options{
		Region:       region,
		BaseEndpoint: &endpoint,
		Credentials:  credentials.NewStaticCredentialsProvider("dummy", "dummy", ""),
		Retryer:      aws.NopRetryer{},
	})
}

func admin(route, json string) {
	response := must(http.Post(endpoint+"/_admin/v1/"+route, "application/json", strings.NewReader(json)))
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		log.Fatalf("%s: %s", route, must(io.ReadAll(response.Body)))
	}
}

func putIfNew(client *dynamodb.Client, status string) (*dynamodb.PutItemOutput, error) {
	return client.PutItem(ctx, &dynamodb.PutItemInput{
		TableName:           table,
		Item:                item{"id": id, "status": &types.AttributeValueMemberS{Value: status}},
		ConditionExpression: aws.String("attribute_not_exists(id)"),
	})
}

func statusIn(client *dynamodb.Client) (string, error) {
	found, err := client.GetItem(ctx, &dynamodb.GetItemInput{TableName: table, Key: item{"id": id}})
	if err != nil || found.Item == nil {
		return "nothing", err
	}
	return found.Item["status"].(*types.AttributeValueMemberS).Value, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
