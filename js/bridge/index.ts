export type * from "./bridge-types.ts";
export { emitFromTeamEvent, runEventBus, runEventBusAsRenderScheduler } from "./bus.ts";
export { RenderCoalescer } from "./coalescer.ts";
export { EventStreamBridge } from "./event-stream-bridge.ts";
export { registerStreamBridge, unregisterStreamBridge } from "./registrations.ts";
export { classifyEventChannel, teamEventToRunEventType } from "./run-events.ts";
export { bridgeEventFromJsonEvent } from "./stream-events.ts";
