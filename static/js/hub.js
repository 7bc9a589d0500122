// The hub's client: SignalR's JSON protocol over a WebSocket that keeps reconnecting.

const SEPARATOR = "\x1e";
const INVOCATION = 1;
const COMPLETION = 3;
// The server pings every ten seconds, so a longer silence means a dead connection.
const SILENCE_MS = 25_000;
const LONGEST_PAUSE_MS = 4_000;

export function connect(path, workspace, { onEvent, onJoined, onLost }) {
  const address = new URL(path, location.href);
  address.protocol = address.protocol.replace("http", "ws");
  let socket;
  let timer;
  let failures = 0;

  function open() {
    socket = new WebSocket(address);
    socket.onopen = () => {
      send({ protocol: "json", version: 1 });
      send({ type: INVOCATION, invocationId: "1", target: "SubscribeAsync", arguments: [workspace] });
    };
    socket.onmessage = ({ data }) => {
      after(SILENCE_MS, drop);
      data.split(SEPARATOR).filter(Boolean).forEach((text) => receive(JSON.parse(text)));
    };
    socket.onclose = drop;
    after(SILENCE_MS, drop);
  }

  function receive(message) {
    if (message.type === INVOCATION) {
      onEvent(message.target, message.arguments[0]);
    } else if (message.type === COMPLETION && !message.error) {
      failures = 0;
      onJoined();
    }
  }

  function drop() {
    if (socket) {
      socket.onopen = socket.onmessage = socket.onclose = null;
      socket.close();
      socket = null;
    }
    onLost();
    // Spread out, so that a restarted server is not met by every tab at once.
    after(Math.min(250 * 2 ** failures++, LONGEST_PAUSE_MS) * (0.5 + Math.random() / 2), open);
  }

  function send(message) {
    socket.send(JSON.stringify(message) + SEPARATOR);
  }

  function after(milliseconds, action) {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  }

  addEventListener("offline", drop);
  addEventListener("online", () => socket || open());
  open();
}
