// Prints each entry that DevTools' engine finds in a trace file, with its thread and the entry that it nests under.
import {readFileSync} from 'node:fs';
import '@paulirish/trace_engine/analyze-trace.mjs';
import * as Trace from '@paulirish/trace_engine/models/trace/trace.js';

const model = Trace.TraceModel.Model.createWithAllHandlers();
await model.parse(JSON.parse(readFileSync(process.argv[2], 'utf8')).traceEvents);
const found = [];
for (const thread of Trace.Handlers.Threads.threadsInTrace(model.parsedTrace().data)) {
  for (const entry of thread.entries) {
    const node = thread.entryToNode.get(entry);
    if (node) found.push({...entry, thread: thread.name, under: node.parent?.entry.args.step ?? null});
  }
}
console.log(JSON.stringify(found));
