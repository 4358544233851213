package scopescore.client;

import io.grpc.CallOptions;
import io.grpc.Channel;
import io.grpc.Status;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;
import scopescore.v1.Abandon;
import scopescore.v1.End;
import scopescore.v1.Frame;
import scopescore.v1.Input;
import scopescore.v1.LiveRequest;
import scopescore.v1.LiveResponse;
import scopescore.v1.Open;
import scopescore.v1.Opened;
import scopescore.v1.Piece;
import scopescore.v1.Resume;
import scopescore.v1.Scores;
import scopescore.v1.ScoringGrpc;
import scopescore.v1.Update;

/**
 * Scores frames as they are recorded, and takes the session up again if the connection breaks. Its calls
 * wait for their answers; use it from one thread at a time.
 */
public final class Session implements AutoCloseable {
  private static final Set<String> BROKEN = Set.of("UNAVAILABLE", "CANCELLED", "UNKNOWN");
  private static final int OPENING_ATTEMPTS = 5;

  private final Channel channel;
  private final Opened opened;
  private Call<LiveRequest, LiveResponse> call;
  private long received;
  private boolean ended;

  Session(Channel channel, Open open, List<Piece> pieces) {
    this.channel = channel;
    opened = open(open.toBuilder().setSession(UUID.randomUUID().toString()).build(), pieces);
  }

  /** Scores the next frame. Throws FrameException if it is refused. */
  public Update add(Input result) {
    return add(Frame.newBuilder().setResult(result).build());
  }

  /** The same for a frame that brings its truth or its number. Its sequence is set here. */
  public Update add(Frame frame) {
    var packer = new Packer();
    var packed = frame.toBuilder().setSequence(received);
    if (frame.hasResult()) packed.setResult(packer.pack(frame.getResult()));
    if (frame.hasTruth()) packed.setTruth(packer.pack(frame.getTruth()));
    Update update = resuming(() -> exchange(LiveRequest.newBuilder().setFrame(packed), packer.pieces).getUpdate());
    received++;
    if (update.hasError()) throw new FrameException(update.getError());
    return update;
  }

  /** Ends the session with what a batch call gives for the same frames. */
  public Scores finish() {
    Scores scores = resuming(this::end);
    ended = true;
    return scores;
  }

  /** Abandons the session, unless it is finished. */
  @Override
  public void close() {
    if (ended || opened == null) return;
    ended = true;
    if (call != null) call.close();
    var soon = CallOptions.DEFAULT.withDeadlineAfter(2, TimeUnit.SECONDS);
    try (var farewell = new Call<>(channel, ScoringGrpc.getLiveMethod(), soon)) {
      var abandon = Abandon.newBuilder().setSession(opened.getSession());
      farewell.sendLast(LiveRequest.newBuilder().setAbandon(abandon).build());
      farewell.next();
    } catch (ScopescoreException lost) {
      // The lease ends the session instead.
    }
  }

  private Opened open(Open open, List<Piece> pieces) {
    for (int attempt = 1; ; attempt++, pause()) {
      try {
        return connect(LiveRequest.newBuilder().setOpen(open), pieces);
      } catch (ScopescoreException failure) {
        call.close();
        if (!BROKEN.contains(failure.reason()) || attempt == OPENING_ATTEMPTS) throw failure;
      }
    }
  }

  private Scores end() {
    call.sendLast(LiveRequest.newBuilder().setEnd(End.getDefaultInstance()).build());
    var unpacker = new Unpacker();
    for (LiveResponse response; (response = call.next()) != null; ) {
      if (response.hasScores()) unpacker.add(response.getScores());
      if (response.hasPiece()) unpacker.add(response.getPiece());
    }
    return unpacker.whole();
  }

  private Opened connect(LiveRequest.Builder first, List<Piece> pieces) {
    call = new Call<>(channel, ScoringGrpc.getLiveMethod());
    return exchange(first, pieces).getOpened();
  }

  private LiveResponse exchange(LiveRequest.Builder head, List<Piece> pieces) {
    call.send(head.build());
    for (Piece piece : pieces) call.send(LiveRequest.newBuilder().setPiece(piece).build());
    return call.receive();
  }

  private <T> T resuming(Supplier<T> step) {
    if (ended) {
      throw new ScopescoreException(Status.Code.CANCELLED, "SESSION_ENDED", "this session has ended; start another");
    }
    for (Long broke = null; ; pause()) {
      try {
        if (call == null) {
          var resume = Resume.newBuilder().setSession(opened.getSession()).setReceived(received);
          connect(LiveRequest.newBuilder().setResume(resume), List.of());
        }
        return step.get();
      } catch (ScopescoreException failure) {
        call.close();
        call = null;
        if (broke == null) broke = System.nanoTime();
        ended = !BROKEN.contains(failure.reason()) || System.nanoTime() - broke > 1e9 * opened.getLeaseSeconds();
        if (ended) throw failure;
      }
    }
  }

  private void pause() {
    try {
      Thread.sleep(100);
    } catch (InterruptedException interruption) {
      close();
      throw Call.interrupted();
    }
  }
}
