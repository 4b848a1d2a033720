"""A traced program that knows nothing of runlane. Its exporters are set by the environment alone."""

from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

provider = TracerProvider()
provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
meters = MeterProvider([PeriodicExportingMetricReader(OTLPMetricExporter())])
meters.get_meter("shop").create_counter("orders").add(1)
tracer = provider.get_tracer("shop")

with tracer.start_as_current_span("refund"):
    usage = {"gen_ai.usage.input_tokens": 1200, "gen_ai.usage.output_tokens": 30, "gen_ai.usage.cost": 0.25}
    tracer.start_span("chat", attributes={"gen_ai.request.model": "m1", **usage}).end()
    try:
        with tracer.start_as_current_span("pay", attributes={"gen_ai.tool.name": "pay", "db.password": "hunter2-x9"}):
            raise ValueError("no such card")
    except ValueError:
        pass
