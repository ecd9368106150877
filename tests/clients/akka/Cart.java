import akka.actor.typed.ActorRef;
import akka.actor.typed.ActorSystem;
import akka.actor.typed.javadsl.AskPattern;
import akka.persistence.typed.PersistenceId;
import akka.persistence.typed.javadsl.*;
import java.time.Duration;
import java.util.List;

/** Recovers a cart in AWS_DEFAULT_REGION, adds the arguments to it, and prints what happens. */
public class Cart extends EventSourcedBehavior<Cart.Add, String, String> {
  record Add(List<String> things, ActorRef<String> replyTo) {}

  static final int SNAPSHOT_AT = 3;

  public static void main(String[] things) {
    var cart = ActorSystem.create(new Cart(), "shop");
    try {
      for (var thing : things) {
        ask(cart, List.of(thing));
      }
      System.out.println("cart: " + ask(cart, List.of()));
    } finally {
      cart.terminate();
    }
  }

  static String ask(ActorSystem<Add> cart, List<String> things) {
    return AskPattern.<Add, String>ask(
            cart, replyTo -> new Add(things, replyTo), Duration.ofMinutes(1), cart.scheduler())
        .toCompletableFuture()
        .join();
  }

  Cart() {
    super(PersistenceId.ofUniqueId("cart-42"));
  }

  public String emptyState() {
    return "";
  }

  public CommandHandler<Add, String, String> commandHandler() {
    return (state, add) -> Effect().persist(add.things()).thenReply(add.replyTo(), cart -> cart);
  }

  public EventHandler<String, String> eventHandler() {
    return (state, thing) -> {
      System.out.println("event: " + thing);
      return (state + " " + thing).strip();
    };
  }

  public boolean shouldSnapshot(String state, String event, long sequenceNr) {
    return sequenceNr == SNAPSHOT_AT;
  }
}
