// A traced program that knows nothing of runlane. Its argument is "proto" or "http", which sends JSON.
import { context, DiagConsoleLogger, DiagLogLevel, diag, SpanStatusCode, trace } from "@opentelemetry/api";
import { BatchSpanProcessor, NodeTracerProvider } from "@opentelemetry/sdk-trace-node";

diag.setLogger(new DiagConsoleLogger(), DiagLogLevel.WARN);
const { OTLPTraceExporter } = await import(`@opentelemetry/exporter-trace-otlp-${process.argv[2]}`);
const provider = new NodeTracerProvider({ spanProcessors: [new BatchSpanProcessor(new OTLPTraceExporter())] });
const tracer = provider.getTracer("shop");

const root = tracer.startSpan("refund", { attributes: { cut: "an otter 🦦".slice(0, -1) } });
const within = trace.setSpan(context.active(), root);
const usage = { "gen_ai.usage.input_tokens": 1200, "gen_ai.usage.output_tokens": 30, "gen_ai.usage.cost": 0.25 };
tracer.startSpan("chat", { attributes: { "gen_ai.request.model": "m1", ...usage } }, within).end();
const pay = tracer.startSpan("pay", { attributes: { "gen_ai.tool.name": "pay", "db.password": "hunter2-x9" } }, within);
pay.recordException({ name: "ValueError", message: "no such card" });
pay.setStatus({ code: SpanStatusCode.ERROR }).end();
root.end();
await provider.shutdown();
