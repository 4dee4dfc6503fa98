import { text } from "node:stream/consumers";

const parameters = { type: "object", properties: { order_id: { type: "integer" } }, required: ["order_id"] };
const tools = [
  { type: "function", function: { name: "get_order_status", description: "Find where an order is.", parameters } },
];
const messages = [
  { role: "system", content: "You help the customers of a bookstore." },
  { role: "user", content: await text(process.stdin) },
];

let reply;
for (let turn = 0; turn < 3; turn++) {
  const response = await fetch(`${process.env.OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { "Content-Type": "application/json" },
    body: JSON.stringify({ model: process.env.GATE_MODEL, messages, tools, temperature: 0 }),
  });
  reply = (await response.json()).choices[0].message;
  if (!reply.tool_calls) break;
  messages.push(reply);
  for (const call of reply.tool_calls) {
    const { order_id } = JSON.parse(call.function.arguments);
    messages.push({ role: "tool", tool_call_id: call.id, content: `order ${order_id} shipped as TRK-88213` });
  }
}
console.log(reply.content);
