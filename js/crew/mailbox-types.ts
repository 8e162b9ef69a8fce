import type { MailboxDirection, MailboxMessageStatus } from "../generated/types.ts";

/** What a message is for. */
export type MailboxMessageKind = "message" | "steer" | "follow-up" | "response" | "group_join";
/** How soon a message should be read. */
export type MailboxMessagePriority = "urgent" | "normal" | "low";
/** Whether a message interrupts its worker or waits for the next turn. */
export type MailboxDeliveryMode = "interrupt" | "next_turn";

/** One line of a box. Fields that are not listed here are kept too. */
export interface MailboxMessage {
  id: string;
  runId: string;
  direction: MailboxDirection;
  from: string;
  to: string;
  body: string;
  createdAt: string;
  /** When it was sent. {@link readDeliveryState} has the current one. */
  status: MailboxMessageStatus;
  kind?: MailboxMessageKind;
  priority?: MailboxMessagePriority;
  deliveryMode?: MailboxDeliveryMode;
  /** The task whose box holds it. Without one it is in the run's own. */
  taskId?: string;
  /** pi-crew's id for a worker's question. A reply repeats it. */
  questionId?: string;
  acknowledgedAt?: string;
  data?: Record<string, unknown>;
  /** On a reply: the id of the question. */
  replyTo?: string;
  replyFrom?: string;
  /** On a question: until when it awaits a reply, in epoch milliseconds. */
  replyDeadline?: number;
  /** On a question: when it was answered. */
  repliedAt?: string;
  replyContent?: string;
}

/** A message to append. */
export type MailboxMessageInput = Omit<MailboxMessage, "id" | "runId" | "createdAt" | "status"> & {
  id?: string;
  status?: MailboxMessageStatus;
};

/** A steering or follow-up message to a task. */
export interface MailboxGuidanceInput {
  taskId: string;
  body: string;
  /** Default `leader`. */
  from?: string;
  /** Default `taskId`. */
  to?: string;
  priority?: MailboxMessagePriority;
  status?: MailboxMessageStatus;
  data?: Record<string, unknown>;
}

/** `delivery.json`: each message's status, by id. */
export interface MailboxDeliveryState {
  messages: Record<string, MailboxMessageStatus>;
  updatedAt: string;
}

/** What {@link replayPendingMailboxMessages} delivered. */
export interface MailboxReplayResult {
  messages: MailboxMessage[];
  updatedAt: string;
}

/** Hears of each message that this process appends. */
export type MailboxAppendObserver = (message: MailboxMessage) => void;
