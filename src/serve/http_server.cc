#include "serve/http_server.h"

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>

#include <list>
#include <utility>

#include "base/error.h"
#include "base/utf8.h"

namespace nmt {
namespace {

namespace asio = boost::asio;
namespace beast_http = boost::beast::http;
using Tcp = asio::ip::tcp;
using NetworkError = boost::system::error_code;

constexpr uint32_t kMostHeaderBytes = 60 << 10;  // OPUS-CAT's plug-ins put the text into the address.
constexpr uint64_t kMostBodyBytes = 1 << 20;
constexpr size_t kMostConnections = 256;
constexpr auto kTimeForARequest = std::chrono::seconds(10);  // To send one, and to take its answer.
constexpr auto kTimeBetweenRequests = std::chrono::seconds(120);
constexpr auto kTimeToHearARefusal = std::chrono::seconds(2);
constexpr auto kTimeBetweenLooks = std::chrono::milliseconds(100);  // At whether to stop.

}  // namespace

struct HttpServer::State {
  void accept();
  void admit(Tcp::socket socket);
  void watch_for_stop();

  std::list<Connection*> connections;  // The oldest first. It must outlive the context, whose handlers own them.
  asio::io_context context{1};
  Tcp::acceptor acceptor{context};
  asio::steady_timer timer{context};
  RequestHandler handler;
  std::function<bool()> should_stop;
  bool is_accepting = false;
};

// Answers one client's requests in turn. It lives as long as an operation on it is under way.
class HttpServer::Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(Tcp::socket socket, State& server)
      : socket_(std::move(socket)),
        deadline_(server.context),
        server_(server),
        place_(server.connections.insert(server.connections.end(), this)) {}
  ~Connection() { server_.connections.erase(place_); }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  void await_request() {
    if (buffer_.size() > 0) return read_header();
    is_idle_ = true;
    set_deadline(kTimeBetweenRequests);
    socket_.async_wait(Tcp::socket::wait_read, [this, self = shared_from_this()](NetworkError error) {
      is_idle_ = false;
      if (!error) read_header();
    });
  }

  bool close_if_idle() {
    NetworkError ignored;
    if (!is_idle_ || socket_.available(ignored) > 0) return false;
    is_idle_ = false;
    socket_.close(ignored);
    return true;
  }

  void refuse(const Refusal& refusal) { write(refusal.response(), /*keeps_alive=*/false); }

 private:
  // Whatever is under way then ends with an error.
  void set_deadline(asio::steady_timer::duration time) {
    is_late_ = false;
    deadline_.expires_after(time);
    deadline_.async_wait([weak = weak_from_this()](NetworkError error) {
      const std::shared_ptr<Connection> self = weak.lock();
      if (error || !self || self->deadline_.expiry() > asio::steady_timer::clock_type::now()) return;
      self->socket_.cancel(error);
      self->set_deadline(kTimeBetweenLooks);  // A read that has just ended may start another.
      self->is_late_ = true;
    });
  }

  void read_header() {
    Parser& parser = *(parser_ = std::make_unique<Parser>());
    parser.header_limit(kMostHeaderBytes);
    parser.body_limit(kMostBodyBytes);
    set_deadline(kTimeForARequest);
    beast_http::async_read_header(
        socket_, buffer_, parser, [this, self = shared_from_this()](NetworkError error, size_t) {
          if (error) return refuse_unread(error);
          if (!boost::beast::iequals(parser_->get()[beast_http::field::expect], "100-continue")) return read_body();
          asio::async_write(socket_, asio::buffer(std::string_view("HTTP/1.1 100 Continue\r\n\r\n")),
                            [this, self](NetworkError failure, size_t) {
                              if (!failure) read_body();
                            });
        });
  }

  void read_body() {
    beast_http::async_read(socket_, buffer_, *parser_, [this, self = shared_from_this()](NetworkError error, size_t) {
      error ? refuse_unread(error) : handle(parser_->release());
    });
  }

  void refuse_unread(NetworkError error) {
    if (is_late_) return refuse({408, "The request did not arrive within {} seconds.", kTimeForARequest.count()});
    if (error == beast_http::error::body_limit)
      return refuse({413, "The request is larger than 1 MiB. Send its texts in parts."});
    if (error == beast_http::error::header_limit || error == beast_http::error::buffer_overflow)
      return refuse({431, "The address and the headers are larger than 60 KiB. Send a shorter text."});
    if (error != beast_http::error::end_of_stream)
      refuse({400, "The request is not HTTP: {}. The address starts with http://.", error.message()});
  }

  void handle(beast_http::request<beast_http::string_body> message) {
    HttpRequest request{
        std::string(message.method_string()), std::string(message.target()), {}, std::move(message.body())};
    for (const auto& field : message) {
      std::string& value = request.headers[utf8::to_lower(std::string(field.name_string()))];
      value += (value.empty() ? "" : ", ") + std::string(field.value());
    }
    parser_.reset();
    deadline_.expires_at(asio::steady_timer::time_point::max());
    is_head_ = request.method == "HEAD";
    // A reply may end on any thread, so the connection holds itself until then.
    awaiting_reply_ = shared_from_this();
    const Reply reply{[&context = server_.context, weak = weak_from_this(),
                       keeps_alive = message.keep_alive()](HttpResponse response) {
      asio::post(context, [weak, response = std::move(response), keeps_alive] {
        if (const auto self = weak.lock(); self && std::exchange(self->awaiting_reply_, nullptr))
          self->write(response, keeps_alive);
      });
    }};
    server_.handler(request, reply);
    notice_departure(reply.is_abandoned);
  }

  void notice_departure(const std::shared_ptr<std::atomic<bool>>& is_abandoned) {
    socket_.async_wait(Tcp::socket::wait_read, [this, self = shared_from_this(), is_abandoned](NetworkError error) {
      std::array<char, 1> next{};
      if (error) return;
      socket_.receive(asio::buffer(next), Tcp::socket::message_peek, error);
      if (!error || error == asio::error::would_block) return;
      *is_abandoned = true;
      awaiting_reply_.reset();
    });
  }

  void write(const HttpResponse& response, bool keeps_alive) {
    NetworkError ignored;
    socket_.cancel(ignored);
    keeps_alive = keeps_alive && server_.acceptor.is_open();
    response_ = {static_cast<beast_http::status>(response.status), 11, response.body};
    response_.set(beast_http::field::content_type, response.content_type);
    response_.set(beast_http::field::cache_control, "no-store");
    response_.set("X-Content-Type-Options", "nosniff");
    response_.set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; form-action 'none'");
    if (response.status == 429) response_.set(beast_http::field::retry_after, "1");
    response_.set(beast_http::field::connection, keeps_alive ? "keep-alive" : "close");
    response_.prepare_payload();
    if (std::exchange(is_head_, false)) response_.body().clear();
    set_deadline(kTimeForARequest);
    beast_http::async_write(socket_, response_,
                            [this, self = shared_from_this(), keeps_alive](NetworkError error, size_t) {
                              response_ = {};
                              if (error) return;
                              if (keeps_alive) return await_request();
                              socket_.shutdown(Tcp::socket::shutdown_send, error);
                              set_deadline(kTimeToHearARefusal);
                              drain();
                            });
  }

  // To close with unread bytes would reset the connection, and the client would never see its answer.
  void drain() {
    buffer_.clear();
    socket_.async_read_some(buffer_.prepare(kMostHeaderBytes),
                            [this, self = shared_from_this()](NetworkError error, size_t) {
                              if (!error && !is_late_) drain();
                            });
  }

  using Parser = beast_http::request_parser<beast_http::string_body>;

  Tcp::socket socket_;
  asio::steady_timer deadline_;
  State& server_;
  std::list<Connection*>::iterator place_;
  boost::beast::flat_buffer buffer_{size_t{2} * kMostHeaderBytes};
  std::unique_ptr<Parser> parser_;
  beast_http::response<beast_http::string_body> response_;
  std::shared_ptr<Connection> awaiting_reply_;
  bool is_idle_ = false;
  bool is_late_ = false;
  bool is_head_ = false;
};

// After an error, such as too many open files, the next look tries again.
void HttpServer::State::accept() {
  is_accepting = true;
  acceptor.async_accept([this](NetworkError error, Tcp::socket socket) {
    is_accepting = false;
    if (error) return;
    admit(std::move(socket));
    accept();
  });
}

void HttpServer::State::admit(Tcp::socket socket) {
  const bool has_room =
      connections.size() < kMostConnections || std::ranges::any_of(connections, &Connection::close_if_idle);
  if (!has_room && connections.size() >= 2 * kMostConnections) return;
  NetworkError ignored;
  socket.set_option(Tcp::no_delay(true), ignored);
  socket.non_blocking(true, ignored);
  const auto connection = std::make_shared<Connection>(std::move(socket), *this);
  if (has_room) return connection->await_request();
  connection->refuse({429, "There are {} connections already. Try again in a moment.", kMostConnections});
}

void HttpServer::State::watch_for_stop() {
  if (should_stop()) {
    NetworkError ignored;
    acceptor.close(ignored);
    for (Connection* each : connections) each->close_if_idle();
    if (connections.empty()) return;
  } else if (!is_accepting) {
    accept();
  }
  timer.expires_after(kTimeBetweenLooks);
  timer.async_wait([this](NetworkError) { watch_for_stop(); });
}

HttpServer::HttpServer(const std::string& host, int port) : state_(std::make_unique<State>()) {
  NetworkError error;
  const Tcp::endpoint endpoint(asio::ip::make_address(host == "localhost" ? "127.0.0.1" : host, error),
                               static_cast<uint16_t>(port));
  if (error)
    throw UserError("--host is '{}', which is no IP address. Give one of this machine's, or 0.0.0.0 for all of them.",
                    host);
  Tcp::acceptor& acceptor = state_->acceptor;
  acceptor.open(endpoint.protocol(), error);
  if (!error) acceptor.set_option(Tcp::acceptor::reuse_address(true), error);
  if (!error) acceptor.bind(endpoint, error);
  if (!error) acceptor.listen(Tcp::acceptor::max_listen_connections, error);
  if (error) {
    throw UserError("cannot listen on port {} of {}: {}. {}", port, host, error.message(),
                    error == asio::error::address_in_use ? "Stop the program that has it, or give another --port."
                                                         : "Give another --host or --port.");
  }
}

HttpServer::~HttpServer() = default;

bool HttpServer::is_on_loopback() const { return state_->acceptor.local_endpoint().address().is_loopback(); }

std::string HttpServer::url() const {
  const Tcp::endpoint endpoint = state_->acceptor.local_endpoint();
  const std::string host = endpoint.address().to_string();
  return fmt::format("http://{}:{}", endpoint.address().is_v6() ? "[" + host + "]" : host, endpoint.port());
}

void HttpServer::run(RequestHandler handler, std::function<bool()> should_stop) {
  state_->handler = std::move(handler);
  state_->should_stop = std::move(should_stop);
  state_->watch_for_stop();
  state_->context.run();
}

void HttpServer::abort() { state_->context.stop(); }

}  // namespace nmt
