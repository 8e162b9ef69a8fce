// Sends the saves that a flow engine makes during a scenario to that scenario's branch, however deep in its code.
import { AsyncLocalStorage } from "node:async_hooks";

export interface ScenarioScope {
  dir: string;
  sessionId: string;
  branch: string;
}

export const scenarioScope = new AsyncLocalStorage<ScenarioScope>();

export function scenarioBranch(dir: string, sessionId: string): string | undefined {
  const scope = scenarioScope.getStore();
  return scope?.dir === dir && scope.sessionId === sessionId ? scope.branch : undefined;
}
