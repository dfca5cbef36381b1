// The connection to the server, which answers each message once, in order.

export async function connect({ onAnswer, onClose }) {
  const socket = new WebSocket(`ws://${location.host}/grid`);
  const waiting = [];
  socket.onclose = onClose;
  socket.onmessage = ({ data }) => {
    const answer = JSON.parse(data);
    const { type, resolve } = waiting.shift();
    if (!answer.error) onAnswer(answer, type);
    resolve(answer);
  };
  await new Promise((opened) => { socket.onopen = opened; });

  return {
    // Resolves to the answer. Once the server has stopped, it never resolves.
    ask(type, fields = {}) {
      return new Promise((resolve) => {
        if (socket.readyState !== WebSocket.OPEN) return;
        waiting.push({ type, resolve });
        socket.send(JSON.stringify({ type, ...fields }));
      });
    },
    isWaitingFor: (type) => waiting.some((message) => message.type === type),
  };
}
