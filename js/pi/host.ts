// The part of pi's extension interface that is used here. It is the same in 0.73 and 1.x, whose packages differ.

/** pi indents what it shows. */
export const MARGIN = 4;

export interface PiSession {
  getHeader(): object | null;
  getEntries(): object[];
  getLeafId(): string | null;
  getSessionId(): string;
  getSessionFile(): string | undefined;
}

export interface PiScreen {
  terminal: { rows: number };
  requestRender(): void;
}

export interface PiContext {
  cwd: string;
  hasUI: boolean;
  sessionManager: PiSession;
  ui: {
    notify(message: string, level: Level): void;
    confirm(title: string, message: string): Promise<boolean>;
    setWidget(key: string, lines: string[] | undefined): void;
    /** Returns what stops it listening. */
    onTerminalInput(listen: (data: string) => { consume: boolean } | undefined): () => void;
    custom(
      build: (screen: PiScreen, theme: unknown, keys: unknown, done: () => void) => object,
      options: { overlay: boolean; overlayOptions: { width: string } },
    ): Promise<unknown>;
  };
}

export interface PiCommandContext extends PiContext {
  isIdle(): boolean;
  navigateTree(entryId: string): Promise<{ cancelled: boolean }>;
  /** This context is of no use afterwards. */
  switchSession(
    file: string,
    options: { withSession(next: PiContext): Promise<void> },
  ): Promise<{ cancelled: boolean }>;
}

export interface PromptOptions {
  customPrompt?: string;
  appendSystemPrompt?: string;
  selectedTools?: string[];
}

interface PiEvent {
  message?: { role: string };
  /** Why a session starts. */
  reason?: string;
  systemPromptOptions?: PromptOptions;
}

export interface Pi {
  on(event: string, handler: (event: PiEvent, context: PiContext) => void | Promise<void>): void;
  registerCommand(
    name: string,
    command: {
      description: string;
      getArgumentCompletions(typed: string): { value: string; label: string }[] | null;
      handler(typed: string, context: PiCommandContext): Promise<void>;
    },
  ): void;
}

type Level = "info" | "warning" | "error";

/** Shows text to the person. It stays usable after pi has retired the context. */
export function messenger({ hasUI, ui }: PiContext): (text: string, level?: Level) => void {
  // Without a screen, standard output holds the answer or the JSON stream.
  return hasUI ? (text, level = "info") => ui.notify(text, level) : (text) => console.error(text);
}
