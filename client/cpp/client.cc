// Calls, deferred data and live sessions.
#include <google/protobuf/util/json_util.h>

#include <cstdlib>
#include <fstream>
#include <iterator>
#include <random>
#include <regex>
#include <thread>
#include <utility>

#include "scopescore.h"

namespace scopescore {
namespace {

constexpr size_t kPieceBytes = 1 << 19;
constexpr size_t kInlineBytes = 1 << 15;
constexpr int kOpeningAttempts = 5;
constexpr std::chrono::milliseconds kPause(100);

// Takes the bulk out of inputs, and holds it as the pieces that must follow their message.
class Packer {
 public:
  std::vector<v1::Piece> pieces;

  v1::Input Pack(v1::Input input) {
    if (input.has_points()) {
      v1::Points& points = *input.mutable_points();
      Defer(*points.mutable_coordinates(), pieces);
      if (points.has_frame()) Defer(*points.mutable_frame(), pieces);
      if (points.has_id()) Defer(*points.mutable_id(), pieces);
      for (auto& attribute : *points.mutable_attributes()) Defer(attribute.second, pieces);
    }
    if (input.has_masks()) Defer(*input.mutable_masks());
    if (input.has_lineage()) Defer(*input.mutable_lineage(), pieces);
    for (auto& part : *input.mutable_parts()) part.second = Pack(std::move(part.second));
    return input;
  }

 private:
  std::string Promise(v1::Deferred& deferred, uint64_t size) {
    deferred.set_name(std::to_string(names_++));
    deferred.set_size(size);
    return deferred.name();
  }

  void Defer(v1::Array& array, std::vector<v1::Piece>& out) {
    if (array.data().size() <= kInlineBytes) return;
    std::string data;
    data.swap(*array.mutable_data());
    const std::string name = Promise(*array.mutable_deferred(), data.size());
    for (size_t start = 0; start < data.size(); start += kPieceBytes) {
      out.emplace_back().set_name(name);
      out.back().set_data(data.substr(start, kPieceBytes));
    }
  }

  void Defer(v1::Masks& masks) {
    const std::string name = Promise(*masks.mutable_deferred(), masks.images_size());
    for (v1::Image& image : *masks.mutable_images()) {
      std::vector<v1::Piece> pixels;
      Defer(*image.mutable_pixels(), pixels);
      pieces.emplace_back().set_name(name);
      *pieces.back().mutable_image() = std::move(image);
      std::move(pixels.begin(), pixels.end(), std::back_inserter(pieces));
    }
    masks.clear_images();
  }

  int names_ = 0;
};

// Fills the fields that a batch request and a live session have in common.
template <class Head>
void Fill(Head& head, std::optional<v1::Input> truth, const Choice& choice, Packer& packer) {
  const auto parsed =
      google::protobuf::util::JsonStringToMessage("{\"parameters\": " + choice.parameters + "}", &head);
  if (!parsed.ok()) throw Error(grpc::INVALID_ARGUMENT, "INVALID_PARAMETER", parsed.ToString());
  for (const std::string& metric : choice.metrics) head.add_metrics(metric);
  if (truth) *head.mutable_truth() = packer.Pack(std::move(*truth));
}

void Check(const grpc::Status& status, const grpc::ClientContext& context) {
  if (status.ok()) return;
  const auto& trailer = context.GetServerTrailingMetadata();
  const auto found = trailer.find("scopescore-reason");
  const std::string reason = found == trailer.end() ? CodeName(status.error_code())
                                                    : std::string(found->second.data(), found->second.size());
  throw Error(status.error_code(), reason, status.error_message());
}

// Whether a session may still be there after this.
bool Broken(const Error& error) {
  return error.reason == "UNAVAILABLE" || error.reason == "CANCELLED" || error.reason == "UNKNOWN";
}

std::string RandomName() {
  std::random_device random;
  std::string name(32, ' ');
  for (char& digit : name) digit = "0123456789abcdef"[random() % 16];
  return name;
}

Error CutOff() { return Error(grpc::INTERNAL, "RESPONSE_INCOMPLETE", "the server's answer was cut off"); }

}  // namespace

// One bidirectional call.
template <class Request, class Response>
class Stream {
 public:
  using Call = std::unique_ptr<grpc::ClientReaderWriter<Request, Response>>;

  Stream(std::unique_ptr<grpc::ClientContext> context, v1::Scoring::Stub& stub,
         Call (v1::Scoring::Stub::*method)(grpc::ClientContext*))
      : context_(std::move(context)), call_((stub.*method)(context_.get())) {}

  ~Stream() { context_->TryCancel(); }

  // A write fails once the call has ended, and the next read then tells why.
  void Send(const Request& head, const std::vector<v1::Piece>& pieces = {}) {
    bool open = call_->Write(head);
    Request request;
    for (auto piece = pieces.begin(); open && piece != pieces.end(); ++piece) {
      *request.mutable_piece() = *piece;
      open = call_->Write(request);
    }
  }

  Response Receive() {
    if (Response response; call_->Read(&response)) return response;
    Check(call_->Finish(), *context_);
    throw CutOff();
  }

  // Sends the end, and reads the scores with their pieces.
  v1::Scores Finish() {
    Request end;
    end.mutable_end();
    if (call_->Write(end)) call_->WritesDone();
    std::optional<v1::Scores> scores;
    std::map<std::string, std::string> deferred;
    for (Response response; call_->Read(&response);) {
      if (response.has_scores()) scores = std::move(*response.mutable_scores());
      if (response.has_piece()) deferred[response.piece().name()] += response.piece().data();
    }
    Check(call_->Finish(), *context_);
    if (!scores) throw CutOff();
    for (v1::Score& score : *scores->mutable_metrics())
      for (v1::Table& table : *score.mutable_tables())
        for (v1::Column& column : *table.mutable_columns()) {
          v1::Array& values = *column.mutable_values();
          if (!values.has_deferred()) continue;
          values.set_data(std::move(deferred[values.deferred().name()]));
          if (values.data().size() != values.deferred().size()) throw CutOff();
          values.clear_deferred();
        }
    return std::move(*scores);
  }

 private:
  std::unique_ptr<grpc::ClientContext> context_;
  Call call_;
};

Error::Error(grpc::StatusCode code, std::string reason, const std::string& message)
    : std::runtime_error(message), code(code), reason(std::move(reason)) {}

std::string CodeName(grpc::StatusCode code) {
  static const char* const kNames[] = {
      "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
      "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
      "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED"};
  return kNames[static_cast<size_t>(code) < std::size(kNames) ? code : grpc::UNKNOWN];
}

Credentials Credentials::FromEnvironment() {
  const char *token = std::getenv("SCOPESCORE_TOKEN"), *ca = std::getenv("SCOPESCORE_CA");
  return {token ? token : "", ca ? ca : ""};
}

Client::Client(const std::string& address, const Credentials& credentials) {
  const std::string scheme = "https://";
  const bool https = address.rfind(scheme, 0) == 0, tls = https || !credentials.ca.empty();
  const std::string target = address.substr(https ? scheme.size() : 0);
  const bool local =
      std::regex_match(target, std::regex(R"((localhost|\[::1\]|127(\.(25[0-5]|2[0-4]\d|1?\d?\d)){3}):\d+)"));
  std::smatch token;
  if (!std::regex_match(credentials.token, token, std::regex(R"(\s*([!-~]*)\s*)")))
    throw Error(grpc::INVALID_ARGUMENT, "INVALID_TOKEN", "the token is garbled; copy it again");
  token_ = token[1];
  if (!token_.empty() && !tls && !local)
    throw Error(grpc::INVALID_ARGUMENT, "INSECURE_TOKEN",
                "a token is not sent unencrypted to " + target + "; use https:// or set SCOPESCORE_CA");

  grpc::SslCredentialsOptions trust;
  if (!credentials.ca.empty() && !std::getline(std::ifstream(credentials.ca), trust.pem_root_certs, '\0'))
    throw Error(grpc::INVALID_ARGUMENT, "UNREADABLE_FILE", "cannot read " + credentials.ca);
  grpc::ChannelArguments options;
  // A proxy would carry a loopback call, and its token, off this machine.
  options.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, !local);
  options.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, 10'000);
  options.SetInt(GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0);
  options.SetInt(GRPC_ARG_INITIAL_RECONNECT_BACKOFF_MS, 100);
  options.SetInt(GRPC_ARG_MAX_RECONNECT_BACKOFF_MS, 1000);
  const auto security = tls ? grpc::SslCredentials(trust) : grpc::InsecureChannelCredentials();
  stub_ = v1::Scoring::NewStub(grpc::CreateCustomChannel(target, security, options));
}

std::unique_ptr<grpc::ClientContext> Client::Context() const {
  auto context = std::make_unique<grpc::ClientContext>();
  if (!token_.empty()) context->AddMetadata("authorization", "Bearer " + token_);
  return context;
}

v1::ListMetricsResponse Client::ListMetrics() const {
  const auto context = Context();
  v1::ListMetricsResponse listing;
  Check(stub_->ListMetrics(context.get(), {}, &listing), *context);
  return listing;
}

v1::Scores Client::Score(std::optional<v1::Input> truth, v1::Input result, const Choice& choice) const {
  Packer packer;
  v1::ScoreStreamRequest request;
  Fill(*request.mutable_header(), std::move(truth), choice, packer);
  *request.mutable_header()->mutable_result() = packer.Pack(std::move(result));
  Stream<v1::ScoreStreamRequest, v1::ScoreStreamResponse> stream(Context(), *stub_,
                                                                 &v1::Scoring::Stub::ScoreStream);
  stream.Send(request, packer.pieces);
  return stream.Finish();
}

Session Client::Live(std::optional<v1::Input> truth, const Choice& choice) const {
  Packer packer;
  v1::LiveRequest request;
  Fill(*request.mutable_open(), std::move(truth), choice, packer);
  Session session([client = *this](Session::Deadline deadline) {
    auto context = client.Context();
    context->set_deadline(deadline);
    return std::make_unique<Session::Live>(std::move(context), *client.stub_, &v1::Scoring::Stub::Live);
  });
  request.mutable_open()->set_session(RandomName());
  for (int attempt = 1;; ++attempt, std::this_thread::sleep_for(kPause)) {
    try {
      session.stream_ = session.connect_(Session::Deadline::max());
      session.stream_->Send(request, packer.pieces);
      session.opened_ = session.stream_->Receive().opened();
      return session;
    } catch (const Error& error) {
      if (!Broken(error) || attempt == kOpeningAttempts) throw;
    }
  }
}

Session::Session(Connect connect) : connect_(std::move(connect)) {}

Session::Session(Session&& other) noexcept
    : connect_(std::exchange(other.connect_, nullptr)),
      stream_(std::move(other.stream_)),
      opened_(std::move(other.opened_)),
      received_(other.received_) {}

Session::~Session() {
  if (!connect_ || opened_.session().empty()) return;
  v1::LiveRequest request;
  request.mutable_abandon()->set_session(opened_.session());
  try {
    const auto farewell = connect_(std::chrono::system_clock::now() + std::chrono::seconds(2));
    farewell->Send(request);
    farewell->Receive();
  } catch (const Error&) {
    // There is no answer. If the message is lost, the lease ends the session.
  }
}

template <class Step>
auto Session::Resuming(Step step) {
  using Clock = std::chrono::steady_clock;
  for (std::optional<Clock::time_point> broke;; std::this_thread::sleep_for(kPause)) {
    if (!connect_) throw Error(grpc::CANCELLED, "SESSION_ENDED", "this session has ended; start another");
    try {
      if (!stream_) {
        v1::LiveRequest request;
        request.mutable_resume()->set_session(opened_.session());
        request.mutable_resume()->set_received(received_);
        stream_ = connect_(Deadline::max());
        stream_->Send(request);
        stream_->Receive();
      }
      return step();
    } catch (const Error& error) {
      stream_.reset();
      if (!broke) broke = Clock::now();
      if (Broken(error) && Clock::now() - *broke < std::chrono::duration<double>(opened_.lease_seconds())) continue;
      connect_ = nullptr;
      throw;
    }
  }
}

v1::Update Session::Add(v1::Input result, std::optional<v1::Input> truth, std::optional<int64_t> number) {
  Packer packer;
  v1::LiveRequest request;
  v1::Frame& frame = *request.mutable_frame();
  frame.set_sequence(received_);
  *frame.mutable_result() = packer.Pack(std::move(result));
  if (truth) *frame.mutable_truth() = packer.Pack(std::move(*truth));
  if (number) frame.set_number(*number);
  v1::Update update = Resuming([&] {
    stream_->Send(request, packer.pieces);
    return v1::Update(stream_->Receive().update());
  });
  ++received_;
  if (!update.has_error()) return update;
  const v1::Error& error = update.error();
  throw FrameError(error.bad_input() ? grpc::INVALID_ARGUMENT : grpc::INTERNAL, error.reason(), error.message());
}

v1::Scores Session::Finish() {
  v1::Scores scores = Resuming([&] { return stream_->Finish(); });
  connect_ = nullptr;
  return scores;
}

}  // namespace scopescore
