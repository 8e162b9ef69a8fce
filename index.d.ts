// Generated from js/ and src/ by `npm run build`.
/** Runs a flow on from a state. */
interface FlowEngine<State = never> {
    /** Its result becomes the scenario's `results`. A comparison reads the fields of {@link ScenarioResults} there. */
    executeFromState(state: State, options: ExecuteOptions): unknown;
}
interface ExecuteOptions {
    /** The scenario's branch. On retread's own store, saves land there even if this is ignored. */
    branchName: string;
    dryRun: false;
    /** Where the branch point has files: a scratch copy of them. It is saved to the branch and removed after the run. */
    cwd?: string;
}
interface ScenarioResults {
    success?: boolean;
    /** In milliseconds. */
    duration?: number;
    errors?: unknown[];
    filesCreated?: (string | {
        path: string;
    })[];
    filesModified?: (string | {
        path: string;
    })[];
    usage?: Partial<TokenUsage>;
    [field: string]: unknown;
}
interface ScenarioOptions extends Alternatives {
    /** Default: the cursor's position. */
    fromPosition?: number | undefined;
}
type ScenarioSummary = Pick<Scenario, "id" | "name" | "status" | "branchPoint" | "createdAt">;
interface ProgramOptions extends HostOptions {
    signal?: AbortSignal | undefined;
}
/** The options of `retread whatif`. */
type WhatIfRunOptions = TryOptions & ProgramOptions;
type BisectOptions = Omit<BisectRange, "command"> & ProgramOptions;

/** The events that retread gives a meaning to. Any other name can be saved too. */
type CheckpointEvent = "FLOW_START" | "PHASE_START" | "PHASE_COMPLETE" | "NODE_COMPLETE" | "AGENT_COMPLETE" | "INTERRUPT" | "DECISION" | "ERROR" | "ROLLBACK" | (string & {});
/** One operation of a JSON Patch (RFC 6902). */
type PatchOp = {
    op: "add" | "replace" | "test";
    path: string;
    value: unknown;
} | {
    op: "remove";
    path: string;
} | {
    op: "move" | "copy";
    path: string;
    from: string;
};
/**
 * An agent's file, with the user's override applied.
 */
type AgentConfig = {
    name: string;
    description: string;
    source: ResourceSource;
    filePath: string;
    systemPrompt: string;
    /**
     * The override's model, else the file's.
     */
    model?: string;
    /**
     * `model`, else pi's default model.
     */
    resolvedModel?: string;
    /**
     * Where `resolvedModel` comes from. With `session` there is none: a worker takes its leader's model.
     */
    modelSource?: ModelSource;
    fallbackModels?: Array<string>;
    thinking?: string;
    tools?: Array<string>;
    defaultTools?: Array<string>;
    extensions?: Array<string>;
    skills?: Array<string>;
    systemPromptMode?: "replace" | "append";
    inheritProjectContext?: boolean;
    inheritSkills?: boolean;
    memory?: "user" | "project" | "local";
    loadMode?: "essential" | "lean";
    contextMode?: "fresh" | "fork";
    maxTurns?: number;
    disabled?: boolean;
    routing?: AgentRouting;
    override?: AgentOverride;
};
/**
 * Every agent found, by source. Disabled and shadowed ones are included.
 */
type AgentDiscoveryResult = {
    builtin: Array<AgentConfig>;
    user: Array<AgentConfig>;
    project: Array<AgentConfig>;
    projectPi?: Array<AgentConfig>;
    /**
     * Each file that could not be used, and why.
     */
    problems?: Array<string>;
};
/**
 * An agent as {@link renderAgentOverlay} shows it.
 */
type AgentEntry = {
    name: string;
    description: string;
    source: ResourceSource;
    model?: undefined | string;
    thinking?: undefined | string;
    loadMode?: undefined | string;
    contextMode?: undefined | string;
    disabled?: undefined | boolean;
    filePath: string;
};
/**
 * The config file that has an override for an agent.
 */
type AgentOverride = {
    source: "config";
    path: string;
};
/**
 * A change to an agent's override. A field that is left out stays as it is, and `null` takes it away.
 */
type AgentOverrideChange = {
    disabled?: undefined | boolean | null;
    /**
     * `false` clears the model that the agent's file names.
     */
    model?: undefined | string | false | null;
};
type AgentRouting = {
    triggers?: Array<string>;
    useWhen?: Array<string>;
    avoidWhen?: Array<string>;
    cost?: "free" | "cheap" | "expensive";
    category?: string;
};
type AgentSelection = {
    selectedIndex: number;
    scrollOffset: number;
    maxVisible: number;
};
type Alternatives = {
    /**
     * Added to the state's `decisions`. Any value but null and undefined counts: `false`, 0 and "" too.
     */
    alternativeDecision?: undefined | unknown;
    /**
     * An object, merged into the state's `variables`.
     */
    alternativeInputs?: undefined | Record<string, unknown>;
    /**
     * Applied last, anywhere in the state.
     */
    patch?: undefined | Array<PatchOp>;
};
type BisectRange = {
    command?: undefined | Command;
    /**
     * A position whose files pass. Default: the first with files.
     */
    from?: undefined | number;
    /**
     * A position whose files fail. Default: the latest.
     */
    to?: undefined | number;
    /**
     * Lets it try steps that have no snapshot, on files rebuilt from the transcript.
     */
    files?: undefined | WhichFiles;
};
/**
 * The first checkpoint whose files fail.
 */
type BisectResult = {
    lastPassingId: string;
    /**
     * Steps between the two that the command skipped. Any of them may be the real cause.
     */
    skippedIds: Array<string>;
    /**
     * Where its files are rebuilt: the earlier positions whose commands may have made some of its changes.
     */
    earlier?: Array<number>;
    /**
     * The steps of other sessions that made these changes.
     */
    otherEdits?: Array<OtherSessionEdit>;
    laterEdits?: LaterEdits;
    /**
     * From the last files that pass to these.
     */
    files: Array<FileChange>;
    leftOut: Array<SkippedPath>;
    check: ScenarioCheck;
    checkpointId: string;
    sessionId: string;
    parentId: string | null;
    /**
     * The branch that it was saved on.
     */
    branch: string;
    /**
     * Its position, from 0, on every timeline that holds it.
     */
    index: number;
    createdAt: string;
    event: CheckpointEvent;
    phase?: string;
    nodeId?: string;
    agentId?: string;
    reason?: unknown;
    decision?: unknown;
    error?: unknown;
    /**
     * The checkpoint that a ROLLBACK went back to.
     */
    targetId?: string;
    /**
     * Shown in place of the summary that retread would make.
     */
    summary?: string;
    /**
     * The session of the subagent or worker that this step started or heard from.
     */
    linkedSession?: string;
    /**
     * All of them, where there are several.
     */
    linkedSessions?: Array<string>;
    /**
     * The saver's own, kept exactly and given back in listings, without the cost of loading the state.
     */
    metadata?: Record<string, unknown>;
};
type BlamedLine = {
    /**
     * From 1.
     */
    line: number;
    text: string;
    checkpointId: string;
    index: number;
    /**
     * The line was already there in the first snapshot, so that step may not have written it.
     */
    isFromStart: boolean;
    /**
     * The person wrote it, before the prompt, snapshot or restore that this checkpoint is.
     */
    isByPerson: boolean;
    /**
     * It came during a turn, and no tool can have written it: the person has, or another program.
     */
    isBetweenTools?: boolean;
    /**
     * The file was rebuilt, and the run does not tell whether that step's command wrote the line or the person did.
     */
    isDisputed?: boolean;
    /**
     * The step of another branch or session that wrote it, where this checkpoint only brought it here.
     */
    sourceId?: string;
    /**
     * That step's session, if it is another.
     */
    sourceSession?: string;
    /**
     * Where the file was rebuilt: the worst grade among the versions that the answer rests on.
     */
    grade?: FileGrade;
};
type BranchInfo = {
    name: string;
    isActive: boolean;
    /**
     * Its own checkpoints, without its ancestors.
     */
    length: number;
    /**
     * The position that it forks after. Null for `main`.
     */
    branchPoint: number | null;
    parent: string | null;
    createdAt?: string;
};
type ChangeKind = "added" | "modified" | "deleted";
type ChangedFile = {
    /**
     * From the workspace, or absolute if it is outside.
     */
    path: string;
    /**
     * Null, as the counts of lines are, where the file's contents are not known.
     */
    change: ChangeKind | null;
    /**
     * Where it was rebuilt.
     */
    grade?: FileGrade;
    /**
     * And the run does not tell whether the person or a command made some of its change.
     */
    isDisputed?: boolean;
    added: number | null;
    removed: number | null;
    /**
     * How many steps changed it.
     */
    edits: number;
    /**
     * How many of those changes were not the agent's, but the person's or another program's.
     */
    editsByOthers: number;
};
type CheckoutOptions = {
    /**
     * Where the files are rebuilt, write the likely ones too.
     */
    files?: undefined | WhichFiles;
};
type Checkpoint = {
    checkpointId: string;
    sessionId: string;
    parentId: string | null;
    /**
     * The branch that it was saved on.
     */
    branch: string;
    /**
     * Its position, from 0, on every timeline that holds it.
     */
    index: number;
    createdAt: string;
    event: CheckpointEvent;
    phase?: string;
    nodeId?: string;
    agentId?: string;
    reason?: unknown;
    decision?: unknown;
    error?: unknown;
    /**
     * The checkpoint that a ROLLBACK went back to.
     */
    targetId?: string;
    /**
     * Shown in place of the summary that retread would make.
     */
    summary?: string;
    /**
     * The session of the subagent or worker that this step started or heard from.
     */
    linkedSession?: string;
    /**
     * All of them, where there are several.
     */
    linkedSessions?: Array<string>;
    /**
     * The saver's own, kept exactly and given back in listings, without the cost of loading the state.
     */
    metadata?: Record<string, unknown>;
};
type CheckpointManagerOptions = {
    /**
     * Default: `$RETREAD_DIR`, else the project's own, outside it. `status()` says where.
     */
    dir?: undefined | string;
    /**
     * A PostgreSQL database as the store: `postgres://user:password@host/name`. `dir` then holds only what belongs to
     * this host. Default: `$RETREAD_URL`, else SQLite.
     */
    url?: undefined | string;
    /**
     * With `full`, the default, a resolved save survives a power cut. With `normal` it survives the process.
     */
    durability?: undefined | Durability;
    /**
     * With `false`, a save resolves to null and writes nothing. Default: the config file's, else `true`.
     */
    enabled?: undefined | boolean;
};
/**
 * A line for the shell, or a program and its arguments.
 */
type Command = string | readonly string[];
type ComparedSide = {
    id: string;
    name: string;
    decision: unknown;
};
type ContextShare = {
    /**
     * Such as `prompts` or `read results`.
     */
    kind: string;
    /**
     * Estimated from the length of the text.
     */
    tokens: number;
    /**
     * From 0 to 1.
     */
    share: number;
};
type ContextSource = {
    /**
     * The position of the step that brought the message.
     */
    index: number;
    label: string;
    /**
     * Estimated.
     */
    tokens: number;
};
/**
 * The conversation that goes with the files now.
 */
type ContinuedConversation = {
    /**
     * The agent's own session file.
     */
    file: string;
    /**
     * Goes on with it even once another is the latest. May be null if `isLatest`.
     */
    command: string | null;
    /**
     * Goes on with it from inside the agent, where retread cannot switch by itself.
     */
    typed: string | null;
    /**
     * Whether the agent now takes it for its latest.
     */
    isLatest: boolean;
    /**
     * In the store.
     */
    sessionId: string;
};
type CreatedBranch = {
    branch: string;
    branchPoint: TimelineEntry;
    position: number;
};
type CurrentPosition = {
    /**
     * -1 on an empty timeline.
     */
    index: number;
    checkpoint: TimelineEntry | undefined;
    total: number;
    isLatest: boolean;
    branch: string;
};
type DeniedCall = {
    /**
     * Such as `Bash: npm test`.
     */
    call: string;
    /**
     * What `--allow` takes to let it through.
     */
    rule: string;
};
/**
 * What a task is told about one task that it depends on.
 */
type DependencyContextEntry = {
    taskId: string;
    role: string;
    status: string;
    /**
     * The result's first 24,000 characters. It is empty if the file is missing or outside the run's artifacts.
     */
    resultSummary: string;
    /**
     * How many characters of the result the summary leaves out.
     */
    omittedChars?: number;
    /**
     * The last 8,000 of those.
     */
    ending?: string;
    resultPath?: string;
    /**
     * The object that the extractor finds in the whole result.
     */
    structuredResults?: Record<string, unknown>;
    /**
     * Relative to the manifest's `artifactsRoot`.
     */
    artifactsProduced?: Array<string>;
    usage?: DependencyUsage;
};
/**
 * All that a task inherits from the tasks before it.
 */
type DependencyOutputContext = {
    dependencies: Array<DependencyContextEntry>;
    /**
     * Each `content` is cut as a `resultSummary` is.
     */
    sharedReads: Array<SharedRead>;
};
type DependencyUsage = {
    inputTokens: number;
    outputTokens: number;
    durationMs: number;
};
type DiffOptions = {
    /**
     * Only these files and folders: absolute, or from the workspace.
     */
    paths?: undefined | Array<string>;
};
type Durability = "full" | "normal";
type Durations = {
    scenario1: number | null;
    scenario2: number | null;
    difference: number | null;
};
/**
 * The stable codes of errors. Callers branch on these, so a name never changes.
 */
type ErrorCode = "ALREADY_EXISTS" | "BINARY_MISSING" | "COMMAND_FAILED" | "CONFLICT" | "DEADLINE" | "DISABLED" | "DISK_FULL" | "INTERNAL" | "INVALID_ARGUMENT" | "INVALID_CONFIG" | "INVALID_PATCH" | "INVALID_POSITION" | "INVALID_SCHEMA" | "INVALID_STATE" | "INVALID_TRANSCRIPT" | "IO" | "LIMIT_EXCEEDED" | "NOT_FOUND" | "READ_ONLY" | "STORE_BUSY" | "STORE_CLOSED" | "STORE_CORRUPT" | "STORE_FOREIGN" | "STORE_REFUSED" | "STORE_TOO_NEW" | "STORE_UNREACHABLE" | "UNSAFE_PATH" | "UNSTORABLE_VALUE";
type ExportOptions = {
    /**
     * False leaves the snapshots of files out.
     */
    files?: undefined | boolean;
    /**
     * False keeps secrets, ignored files and the home folder's path.
     */
    redact?: undefined | boolean;
};
type ExportResult = {
    /**
     * Or the database, without its password.
     */
    path: string;
    /**
     * 0 for a database.
     */
    bytes: number;
    /**
     * The session, then its subagents.
     */
    sessions: Array<string>;
    isRedacted: boolean;
    /**
     * The secrets that were found. There may be others.
     */
    removed: Array<RemovedSecret>;
    /**
     * The files that had a secret or the home folder's path taken out, at some step.
     */
    altered: Array<string>;
    /**
     * The `.env` files and other ignored ones that a snapshot had.
     */
    leftOut: Array<string>;
};
/**
 * A file or link. Folders are not listed.
 */
type FileChange = {
    path: string;
    change: ChangeKind;
    /**
     * Where a side was rebuilt: the worse of the two. Where it is unknown, a step says that it wrote the file.
     */
    grade?: FileGrade;
    /**
     * It was rebuilt, and the run does not tell whether the person or a command made some of it.
     */
    isDisputed?: boolean;
    /**
     * It was rebuilt, and the commands at these earlier positions may have made some of it.
     */
    earlier?: Array<number>;
};
type FileContent = {
    content: string;
    encoding: 'utf8' | 'base64';
    grade: FileGrade;
};
/**
 * How a file's content is known. The first is the best.
 */
type FileGrade = "recorded" | "earliest" | "exact" | "likely" | "unknown";
/**
 * How many of a step's files have each grade.
 */
type FileGrades = {
    exact: number;
    likely: number;
    unknown: number;
    /**
     * The files that the run does not show and that have changed since. git's or today's version stands for each.
     */
    editedSince?: Array<string>;
};
/**
 * With the lines that came and went. Those are null for a binary file, and if one side was too large to save.
 */
type FileStat = FileChange & {
    added: number | null;
    removed: number | null;
};
type FilesPatch = {
    /**
     * What `git apply` takes in the workspace.
     */
    patch: string;
    skipped: Array<SkippedPath>;
    /**
     * The rebuilt files in it that are not exact.
     */
    likely?: Array<string>;
};
type FilesWritten = {
    /**
     * The folder that changed.
     */
    workspace: string;
    written: Array<string>;
    deleted: Array<string>;
    skipped: Array<SkippedPath>;
    /**
     * What there is to know about some of the files that were written or deleted.
     */
    notes: Array<SkippedPath>;
    /**
     * Where the files were rebuilt: how many of the step's have each grade.
     */
    grades?: FileGrades;
    /**
     * Null where git is at the step's commit already, or either commit is unknown.
     */
    git: GitOutcome | null;
    /**
     * Restoring this puts back what changed. Null in a dry run, and for a revert of nothing.
     */
    undoId: string | null;
};
/**
 * How git stood beside the step.
 */
type GitOutcome = {
    /**
     * The branch that is checked out, and the step's. Null when detached.
     */
    branch: string | null;
    stepBranch: string | null;
    /**
     * The commit that was checked out before, and the step's.
     */
    commit: string;
    stepCommit: string;
    /**
     * How many commits each has that the other lacks. Null if git cannot tell.
     */
    ahead: number | null;
    behind: number | null;
    /**
     * How many paths git now sees as changed, if it stayed.
     */
    dirty: number | null;
    /**
     * The ref that holds `commit`, if the branch was moved.
     */
    keptAs: string | null;
    /**
     * The paths whose staged changes the move takes out of the index.
     */
    unstaged: Array<string>;
};
type HostOptions = {
    /**
     * Ends each run of a program that takes longer, which counts as failed.
     */
    timeoutMs?: undefined | number;
    /**
     * Do not make the real workspace read-only to what runs in the copy.
     */
    writableWorkspace?: undefined | boolean;
};
/**
 * Which runs are meant.
 */
type ImportOptions = {
    /**
     * Transcripts, runs, or folders of transcripts. Without one, the agents' own folders are searched.
     */
    paths?: undefined | Array<string>;
    /**
     * Takes every project's runs, each into its own project's store.
     */
    allProjects?: undefined | boolean;
};
/**
 * What an import did.
 */
type ImportResult = {
    sessionId: string;
    /**
     * How many the session has now, on all its branches.
     */
    checkpoints: number;
    /**
     * How many of them are new.
     */
    added: number;
    /**
     * The lines that could not be read.
     */
    skipped: Array<SkippedLine>;
};
type ImportSharedOptions = {
    /**
     * Only this session, with its subagents. The start of an id will do.
     */
    sessionId?: undefined | string;
    /**
     * Your own copy of the run's project. Without it, nothing can be restored.
     */
    workspace?: undefined | string;
};
type ImportedHistory = {
    imported: Array<ImportResult>;
    failures: Array<string>;
};
/**
 * Files that the run did not change and that were edited since, where the answer depends on which version is tried.
 */
type LaterEdits = {
    paths: Array<string>;
    /**
     * The step was found with today's versions. Otherwise it passes with them.
     */
    areUsed: boolean;
};
/**
 * A store in `.planning/timetravel` beside the one in use.
 */
type LeftoverStore = {
    dir: string;
    /**
     * All that it holds was copied to the store in use, so it can be deleted.
     */
    isCopied: boolean;
};
type ListComparison = {
    onlyIn1: Array<string>;
    onlyIn2: Array<string>;
    inBoth: Array<string>;
};
type ListOptions = {
    /**
     * Default: `main`.
     */
    branch?: undefined | string;
    offset?: undefined | number;
    limit?: undefined | number;
};
type ListedSession = {
    /**
     * The agent's own, what a subagent is called, or the first prompt.
     */
    title: string | null;
    /**
     * Null for a session that a program saved through the library.
     */
    agent: string | null;
    /**
     * The project's root. In a store on a server, the folder that it ran in, if that is known.
     */
    project: string | null;
    /**
     * The session that started it.
     */
    parent: string | null;
    /**
     * The session whose first steps it shares.
     */
    forkedFrom?: string;
    /**
     * In dollars, with its subagents'. Null where nothing has a price.
     */
    cost: number | null;
    /**
     * Whether any of that comes from a list of prices, and not from the agent.
     */
    isEstimate: boolean;
    /**
     * The models that have no price, so that the cost leaves them out.
     */
    unpriced: Array<string>;
    /**
     * How many signals its summary has.
     */
    signals: number;
    sessionId: string;
    /**
     * On all its branches.
     */
    checkpoints: number;
    createdAt: string;
    updatedAt: string;
};
/**
 * `prompts` and `errors` add to each other, and the others narrow the list.
 */
type LogFilter = {
    /**
     * The prompts
     */
    prompts?: undefined | boolean;
    /**
     * Failed calls, failed checks and model errors
     */
    errors?: undefined | boolean;
    /**
     * Only the steps that read or changed this file, or one in this folder
     */
    file?: undefined | string;
    /**
     * Only the calls of this tool
     */
    tool?: undefined | string;
};
/**
 * `delivery.json`: each message's status, by id.
 */
type MailboxDeliveryState = {
    messages: Record<string, MailboxMessageStatus>;
    updatedAt: string;
};
/**
 * Which of a folder's two boxes a message is in.
 */
type MailboxDirection = "inbox" | "outbox";
/** One line of a box. Fields that are not listed here are kept too. */
type MailboxMessage = {
    id: string;
    runId: string;
    direction: "inbox" | "outbox";
    from: string;
    to: string;
    body: string;
    createdAt: string;
    /** When it was sent. {@link readDeliveryState} has the current one. */
    status: "queued" | "delivered" | "acknowledged";
    kind?: "message" | "steer" | "follow-up" | "response" | "group_join";
    priority?: "urgent" | "normal" | "low";
    deliveryMode?: "interrupt" | "next_turn";
    /** The task whose box holds it. Without one it is in the run's own. */
    taskId?: string;
    /** pi-crew's id for a worker's question. A reply repeats it. */
    questionId?: string;
    acknowledgedAt?: string;
    /** On a reply: the id of the question. */
    replyTo?: string;
    replyFrom?: string;
    /** On a question: until when it awaits a reply, in epoch milliseconds. */
    replyDeadline?: number;
    /** On a question: when it was answered. */
    repliedAt?: string;
    replyContent?: string;
    data?: Record<string, unknown>;
};
/**
 * What became of a message.
 */
type MailboxMessageStatus = "queued" | "delivered" | "acknowledged";
/**
 * What {@link replayPendingMailboxMessages} delivered.
 */
type MailboxReplayResult = {
    messages: Array<MailboxMessage>;
    updatedAt: string;
};
/**
 * A line that is no message (`error`), or a message with no delivery entry (`warning`).
 */
type MailboxValidationIssue = {
    level: "error" | "warning";
    path: string;
    /**
     * From 1.
     */
    line?: number;
    message: string;
};
/**
 * What `validateMailbox` found, and the files that it changed.
 */
type MailboxValidationReport = {
    issues: Array<MailboxValidationIssue>;
    repaired: Array<string>;
};
type ModelContext = {
    /**
     * The position of the reply.
     */
    index: number;
    model: string | null;
    /**
     * The size of the request, as the provider counted it.
     */
    tokens: number | null;
    /**
     * The most that the model takes.
     */
    window: number | null;
    /**
     * The largest first.
     */
    shares: Array<ContextShare>;
    messages: unknown[];
    /**
     * One for each message.
     */
    sources: Array<ContextSource>;
};
type ModelSource = "override" | "agent" | "settings" | "session";
/**
 * A store in the home folder that no project reaches.
 */
type OrphanedStore = {
    /**
     * Where the project was.
     */
    root: string;
    dir: string;
    bytes: number;
    /**
     * Its project is still there, and has taken over another store.
     */
    isSetAside: boolean;
};
/**
 * A step at which the agent of another session changed a file.
 */
type OtherSessionEdit = {
    path: string;
    sessionId: string;
    checkpointId: string;
    index: number;
    /**
     * That run does not tell whether its command did it, or the person.
     */
    isDisputed: boolean;
};
type Passes = {
    passed: number;
    /**
     * Without those that were blocked or interrupted, or whose agent or model failed.
     */
    runs: number;
};
/**
 * What was spent. `input` leaves out the tokens that were read from the cache or written to it.
 */
type PricedUsage = {
    input: number;
    output: number;
    cacheRead: number;
    cacheWrite: number;
    /**
     * In dollars, of the replies that have a price. Null if none has.
     */
    cost: number | null;
};
type PruneOptions = {
    /**
     * Such as `"30d"`.
     */
    olderThan?: undefined | string;
    /**
     * Bytes, or such as `"2G"`.
     */
    maxSize?: undefined | number | string;
    dryRun?: undefined | boolean;
};
type PruneResult = {
    /**
     * Oldest first.
     */
    removed: Array<RemovedSession>;
    /**
     * What the limits would have taken, had it not been needed.
     */
    spared: Array<SparedSession>;
    bytesBefore: number;
    bytesAfter: number;
    isDryRun: boolean;
};
type RemovedAt = {
    sessionId: string;
    branch: string;
    index: number;
};
/**
 * One secret.
 */
type RemovedSecret = {
    kind: string;
    placeholder: string;
    /**
     * The steps that brought it into a state, their metadata or a file. Empty if only a record had it.
     */
    steps: Array<RemovedAt>;
};
type RemovedSession = {
    sessionId: string;
    /**
     * Those that went with it.
     */
    subagents: Array<string>;
    /**
     * The last restore or revert can no longer be undone.
     */
    heldUndo: boolean;
};
type ReplayConfig = {
    /**
     * 1 is a step every 500 ms. `Infinity` plays with no delay.
     */
    speed: number;
    /**
     * Whether `startReplay` goes on to `play`.
     */
    autoPlay: boolean;
    pauseOnDecision: boolean;
    pauseOnError: boolean;
    /**
     * `recorded` waits as long as the run did, up to 3 seconds a step, divided by the speed.
     */
    timing: ReplayTiming;
};
type ReplayState = {
    isPlaying: boolean;
    isPaused: boolean;
    /**
     * The position that the replay stands on.
     */
    currentStep: number;
    totalSteps: number;
    startPosition?: number;
    endPosition?: number;
};
type ReplayTiming = "fixed" | "recorded";
/**
 * Where an agent is defined. `project-pi` is `<repo>/.pi/agents/`. Discovery never gives `git`.
 * Weakest first: a project cannot replace an agent that the user or pi-crew defines.
 */
type ResourceSource = "project" | "project-pi" | "git" | "builtin" | "user";
type RestoreOptions = {
    /**
     * Only these files and folders: absolute, or from the workspace.
     */
    paths?: undefined | Array<string>;
    /**
     * Bring in what the checkpoint's branch changed since its fork, and keep other work. A conflict changes nothing.
     */
    merge?: undefined | boolean;
    /**
     * Also put the git branch at the commit of the time.
     */
    git?: undefined | boolean;
    /**
     * Where the files are rebuilt, write the likely ones too.
     */
    files?: undefined | WhichFiles;
    /**
     * Say what would change, and change nothing.
     */
    dryRun?: undefined | boolean;
};
type RestoreResult = {
    /**
     * The step that was restored or merged, or the first that was reverted. Null for an undo.
     */
    target: RestoreTarget | null;
    /**
     * It was not limited to some paths.
     */
    isWhole: boolean;
    isUndo: boolean;
    isMerge: boolean;
    isDryRun: boolean;
    /**
     * There was no change to revert or merge, so nothing was done.
     */
    isEmpty: boolean;
    /**
     * Goes on with a what-if's conversation.
     */
    continueCommand?: string;
    /**
     * Where a what-if was adopted, or that was undone: what the agent now continues by default.
     */
    conversation?: ContinuedConversation;
    /**
     * The step is of a what-if whose conversation comes, or in a dry run would come, with its files.
     */
    adoptsConversation: boolean;
    /**
     * Where only exact files were written and others differ: the command that writes the likely ones too.
     */
    rebuiltCommand?: string;
    /**
     * Where git stayed at another commit: the command that moves it too.
     */
    gitCommand?: string;
    /**
     * Where the step only called tools: the command that reverts what those did.
     */
    resultsCommand?: string;
    /**
     * Where ignored files were left alone that could come back: the command that names them.
     */
    ignoredCommand?: string;
    /**
     * Where a revert or an adoption has kept changes that may be the person's: the command that takes those back too.
     */
    disputedCommand?: string;
    /**
     * The same for changes that count as the person's, though one of the steps may have made them.
     */
    suspectedCommand?: string;
    /**
     * The files are rebuilt, and a command such as `git clean` may have thrown away work that nothing shows.
     */
    mayLackWork?: boolean;
    /**
     * Where later edits may hide what a command of an unrecorded run did: the one that lists those files.
     */
    unseenCommand?: string;
    /**
     * Where something changed: the command that puts it back, also after later restores.
     */
    undoCommand?: string;
    /**
     * What its checkpoint says.
     */
    summary: string;
    /**
     * The folder that changed.
     */
    workspace: string;
    written: Array<string>;
    deleted: Array<string>;
    skipped: Array<SkippedPath>;
    /**
     * What there is to know about some of the files that were written or deleted.
     */
    notes: Array<SkippedPath>;
    /**
     * Where the files were rebuilt: how many of the step's have each grade.
     */
    grades?: FileGrades;
    /**
     * Null where git is at the step's commit already, or either commit is unknown.
     */
    git: GitOutcome | null;
    /**
     * Restoring this puts back what changed. Null in a dry run, and for a revert of nothing.
     */
    undoId: string | null;
};
type RestoreTarget = {
    checkpointId: string;
    sessionId: string;
    branch: string;
    index: number;
};
type Retention = {
    /**
     * In milliseconds.
     */
    maxAge: number | null;
    /**
     * In bytes.
     */
    maxSize: number | null;
};
type RevertOptions = {
    /**
     * Revert every step up to and including this later one.
     */
    to?: undefined | string;
    /**
     * Only these files and folders: absolute, or from the workspace.
     */
    paths?: undefined | Array<string>;
    /**
     * Where the files are rebuilt, also take back a command's changes that may hold work of the person's.
     */
    files?: undefined | WhichFiles;
    /**
     * Say what would change, and change nothing.
     */
    dryRun?: undefined | boolean;
};
type RunSummary = {
    sessionId: string;
    branch: string;
    title: string | null;
    agent: string | null;
    steps: number;
    startedAt: string;
    endedAt: string;
    turns: Array<RunTurn>;
    /**
     * The overall change, sorted by path.
     */
    files: Array<ChangedFile>;
    /**
     * Where the files are rebuilt: the changes that count as the person's, though a command may have made them.
     */
    suspects: Array<SuspectedChange>;
    /**
     * Where later edits may hide what the commands of an unrecorded run did: the command that lists those files.
     */
    unseenCommand?: string;
    /**
     * The part of that which is not on this branch: what-ifs, and lines that the person went back from.
     */
    otherBranches: Spent;
    /**
     * The positions at which files were restored or reverted.
     */
    restores: Array<number>;
    subagents: number;
    /**
     * Those that a step names and the store lacks. What they spent is not known.
     */
    missingSubagents: number;
    /**
     * The most telling first.
     */
    signals: Array<Signal>;
    usage: PricedUsage;
    /**
     * Whether any of the cost is from bundled prices, and not from the agent.
     */
    isEstimate: boolean;
    /**
     * The models that have no price, so that the cost leaves them out.
     */
    unpriced: Array<string>;
};
/**
 * What {@link readRunTranscript} returns.
 */
type RunTranscript = {
    /**
     * `<runId>:<taskId>`.
     */
    title: string;
    path: string;
    lines: Array<string>;
    bytesRead: number;
    size: number;
    /**
     * Whether the start of the file was left out.
     */
    truncated: boolean;
};
/**
 * A prompt, and all that followed until the next.
 */
type RunTurn = {
    /**
     * Positions. Both are included.
     */
    from: number;
    to: number;
    /**
     * Its start, on one line. Null if none was recorded.
     */
    prompt: string | null;
    startedAt: string;
    /**
     * Milliseconds until the agent's last step in it, without the time that its prompt was queued.
     */
    duration: number;
    calls: number;
    failedCalls: number;
    /**
     * Those that the agent changed.
     */
    files: Array<string>;
    usage: PricedUsage;
    /**
     * Whether any of the cost is from bundled prices, and not from the agent.
     */
    isEstimate: boolean;
    /**
     * The models that have no price, so that the cost leaves them out.
     */
    unpriced: Array<string>;
};
/**
 * A checkpoint with files, as its saver hears of it.
 */
type SavedCheckpoint = {
    /**
     * The files that its snapshot could not take.
     */
    skipped?: Array<SkippedPath>;
    checkpointId: string;
    sessionId: string;
    parentId: string | null;
    /**
     * The branch that it was saved on.
     */
    branch: string;
    /**
     * Its position, from 0, on every timeline that holds it.
     */
    index: number;
    createdAt: string;
    event: CheckpointEvent;
    phase?: string;
    nodeId?: string;
    agentId?: string;
    reason?: unknown;
    decision?: unknown;
    error?: unknown;
    /**
     * The checkpoint that a ROLLBACK went back to.
     */
    targetId?: string;
    /**
     * Shown in place of the summary that retread would make.
     */
    summary?: string;
    /**
     * The session of the subagent or worker that this step started or heard from.
     */
    linkedSession?: string;
    /**
     * All of them, where there are several.
     */
    linkedSessions?: Array<string>;
    /**
     * The saver's own, kept exactly and given back in listings, without the cost of loading the state.
     */
    metadata?: Record<string, unknown>;
};
type Scenario = {
    id: string;
    name: string;
    sessionId: string;
    /**
     * `whatif_` and the name.
     */
    branch: string;
    createdAt: string;
    /**
     * The position that it forks after.
     */
    branchPoint: number;
    /**
     * The checkpoint that it forks after.
     */
    checkpointId: string;
    originalDecision: TimelineEntry;
    model?: string;
    status: ScenarioStatus;
    results: ScenarioResults | null;
    startedAt?: string;
    completedAt?: string;
    error?: string;
    /**
     * With `autoCompare`: the original as `scenario1`, this as `scenario2`.
     */
    comparison?: ScenarioComparison;
    /**
     * Added to the state's `decisions`. Any value but null and undefined counts: `false`, 0 and "" too.
     */
    alternativeDecision?: unknown;
    /**
     * An object, merged into the state's `variables`.
     */
    alternativeInputs?: Record<string, unknown>;
    /**
     * Applied last, anywhere in the state.
     */
    patch?: Array<PatchOp>;
    /**
     * What the real workspace has beside its saved files, and the copy did not get.
     */
    leftOut?: Array<SkippedPath>;
    workspaceChanged?: WorkspaceChange;
    check?: ScenarioCheck;
    originalCheck?: ScenarioCheck;
    /**
     * Ignored files and folders that the run made or changed. They went with the copy, so adopting it lacks them.
     */
    notKept?: Array<string>;
    /**
     * The calls that a forked agent was denied.
     */
    needs?: Array<DeniedCall>;
    /**
     * What the real run had, and the fork could not be given.
     */
    notCarried?: Array<string>;
    /**
     * The files in which the person's edits were made again, for the prompts that were replayed.
     */
    madeAgain?: Array<string>;
};
type ScenarioCheck = {
    command: string;
    passed: boolean;
    /**
     * `None` if it timed out.
     */
    exitCode: number | null;
    /**
     * The end of what it printed, and the first failures that it named before that.
     */
    output: string;
};
type ScenarioComparison = {
    scenario1: ComparedSide;
    scenario2: ComparedSide;
    comparison: ScenarioDifferences;
};
type ScenarioDifferences = {
    filesCreated: ListComparison;
    filesModified: ListComparison;
    /**
     * In milliseconds. `difference` is the second less the first.
     */
    duration: Durations;
    success: Sides<boolean | null>;
    errors: Sides<number>;
    /**
     * Counted from the branch point. What a side did not report is null.
     */
    usage: Sides<SideUsage | null>;
    /**
     * From the first side's last state to the second's.
     */
    state: Array<PatchOp>;
    /**
     * From the first side's last files to the second's, where both have a snapshot.
     */
    files?: Array<FileChange>;
    checks?: Sides<ScenarioCheck | null>;
    /**
     * Where the sides start from different steps: their positions.
     */
    branchPoints?: Sides<number>;
    /**
     * This and the two below are there if either side was repeated.
     */
    passes?: Sides<Passes | null>;
    durationSpread?: Sides<Spread | null>;
    costSpread?: Sides<Spread | null>;
};
type ScenarioStatus = "created" | "running" | "completed" | "failed" | "blocked";
type SearchHit = {
    /**
     * When the step was made.
     */
    timestamp: string;
    /**
     * The session's. One that a program saved has none here.
     */
    title: string | null;
    /**
     * The project's root.
     */
    project: string;
    sessionId: string;
    checkpointId: string;
    branch: string;
    index: number;
    /**
     * The JSON pointer of the value, or of the field whose key holds the text. Empty for a hit in a file.
     */
    path: string;
    /**
     * The file that the step added the text to.
     */
    file?: string;
    /**
     * The text with some of what surrounds it, on one line.
     */
    excerpt: string;
    /**
     * The part of the excerpt that matched.
     */
    matched: string;
};
type SearchOptions = {
    /**
     * The whole id of the only session to search.
     */
    sessionId?: undefined | string;
    limit?: undefined | number;
    /**
     * How many hits to pass over.
     */
    offset?: undefined | number;
    /**
     * The text is a regular expression.
     */
    regex?: undefined | boolean;
    ignoreCase?: undefined | boolean;
    /**
     * The session with the latest step first, and its last step first.
     */
    newestFirst?: undefined | boolean;
    allProjects?: undefined | boolean;
};
type SessionFilter = {
    /**
     * Only those that changed this file, or one in this folder.
     */
    file?: undefined | string;
    /**
     * Only those with a step since then: an age such as `7d`, a date or an ISO time.
     */
    since?: undefined | string;
    allProjects?: undefined | boolean;
};
type SessionInfo = {
    sessionId: string;
    /**
     * On all its branches.
     */
    checkpoints: number;
    createdAt: string;
    updatedAt: string;
};
type SharedRead = {
    name: string;
    path: string;
    content: string;
    omittedChars?: number;
    ending?: string;
};
type SideUsage = {
    input: number | null;
    output: number | null;
    cacheRead: number | null;
    cacheWrite: number | null;
    cost: number | null;
    /**
     * Whether the cost is from list prices.
     */
    isEstimate?: boolean;
};
type Sides<T> = {
    scenario1: T;
    scenario2: T;
};
type Signal = {
    kind: SignalKind;
    /**
     * Positions. Both are included.
     */
    from: number;
    to: number;
    text: string;
    /**
     * The positions of the steps that it speaks of.
     */
    steps: Array<number>;
    /**
     * A command line to look closer.
     */
    command: string;
};
/**
 * The most telling first.
 */
type SignalKind = "regression" | "error" | "destructive" | "unverified" | "loop" | "failures" | "churn" | "costly" | "compaction" | "interrupt";
/**
 * A line that could not be read.
 */
type SkippedLine = {
    /**
     * From 1.
     */
    line: number;
    reason: string;
};
/**
 * A path that was left alone.
 */
type SkippedPath = {
    path: string;
    reason: string;
};
type SnapshotOptions = {
    /**
     * What to call the checkpoint.
     */
    message?: undefined | string;
    /**
     * The folder to save. By default the session's workspace if the current folder is in it, and else the project.
     */
    workspace?: undefined | string;
    /**
     * By default the one that the person is on.
     */
    branch?: undefined | string;
};
type SnapshotResult = {
    workspace: string;
    /**
     * Whether there is no earlier snapshot, so that every file counts as changed.
     */
    isFirst: boolean;
    filesChanged: number;
    filesRead: number;
    /**
     * The files that its snapshot could not take.
     */
    skipped?: Array<SkippedPath>;
    checkpointId: string;
    sessionId: string;
    parentId: string | null;
    /**
     * The branch that it was saved on.
     */
    branch: string;
    /**
     * Its position, from 0, on every timeline that holds it.
     */
    index: number;
    createdAt: string;
    event: CheckpointEvent;
    phase?: string;
    nodeId?: string;
    agentId?: string;
    reason?: unknown;
    decision?: unknown;
    error?: unknown;
    /**
     * The checkpoint that a ROLLBACK went back to.
     */
    targetId?: string;
    /**
     * Shown in place of the summary that retread would make.
     */
    summary?: string;
    /**
     * The session of the subagent or worker that this step started or heard from.
     */
    linkedSession?: string;
    /**
     * All of them, where there are several.
     */
    linkedSessions?: Array<string>;
    /**
     * The saver's own, kept exactly and given back in listings, without the cost of loading the state.
     */
    metadata?: Record<string, unknown>;
};
type SparedSession = {
    sessionId: string;
    reason: string;
};
type Spent = {
    usage: PricedUsage;
    /**
     * Whether any of the cost is from bundled prices, and not from the agent.
     */
    isEstimate: boolean;
    /**
     * The models that have no price, so that the cost leaves them out.
     */
    unpriced: Array<string>;
};
type Spread = {
    min: number;
    median: number;
    max: number;
    runs: number;
};
type StartingFiles = "current" | "rebuilt";
type StatsGrouping = "prompt" | "tool" | "model" | "day" | "session" | "project";
type StatsOptions = {
    sessionId?: undefined | string;
    by?: undefined | StatsGrouping;
    allProjects?: undefined | boolean;
};
type StatsRow = {
    key: string;
    /**
     * Of a prompt: its position and its branch.
     */
    index?: number;
    branch?: string;
    usage: PricedUsage;
    /**
     * Whether any of the cost is from bundled prices, and not from the agent.
     */
    isEstimate: boolean;
    /**
     * The models that have no price, so that the cost leaves them out.
     */
    unpriced: Array<string>;
};
type StorePlace = "home" | "git" | "project" | "chosen";
type StoreStatus = {
    root: string;
    /**
     * The store's folder, which the first save makes.
     */
    dir: string;
    bytes: number;
    /**
     * The database, without its password. `dir` then holds only what belongs to this host.
     */
    url: string | null;
    sessions: number;
    place: StorePlace;
    /**
     * Why the default store is not in the home folder.
     */
    reason: string | null;
    retention: Retention | null;
    leftover: LeftoverStore | null;
    orphans: Array<OrphanedStore>;
    /**
     * The agents that are set up to record here.
     */
    recording: Array<string>;
    /**
     * For each of those that passes over its hooks: why, and what to do.
     */
    skippedHooks: Array<string>;
    /**
     * When a hook or an extension last failed to record, and why.
     */
    lastFailure: string | null;
    /**
     * The undo id of a restore or revert that did not get to its end.
     */
    unfinishedRestore?: string;
};
/**
 * What a saver says about a checkpoint. It is stored as this JSON, and any value is allowed where a `Value` stands.
 */
type StoredMetadata = {
    event: CheckpointEvent;
    phase?: undefined | string;
    nodeId?: undefined | string;
    agentId?: undefined | string;
    reason?: undefined | unknown;
    decision?: undefined | unknown;
    error?: undefined | unknown;
    /**
     * The checkpoint that a ROLLBACK went back to.
     */
    targetId?: undefined | string;
    /**
     * Shown in place of the summary that retread would make.
     */
    summary?: undefined | string;
    /**
     * The session of the subagent or worker that this step started or heard from.
     */
    linkedSession?: undefined | string;
    /**
     * All of them, where there are several.
     */
    linkedSessions?: undefined | Array<string>;
    /**
     * The saver's own, kept exactly and given back in listings, without the cost of loading the state.
     */
    metadata?: undefined | Record<string, unknown>;
};
/**
 * What a stream has told so far.
 */
type StreamTotals = {
    /**
     * The text of the last reply that had any.
     */
    finalText: string;
    /**
     * Each reply counts once.
     */
    usage: TokenUsage;
    toolCalls: number;
    /**
     * The lines that were JSON objects.
     */
    events: number;
    /**
     * The lines that could not be read: not a JSON object, not UTF-8, or over 64 MB.
     */
    badLines: number;
    /**
     * Why the run failed, whatever the agent's exit status says.
     */
    error?: string;
};
/**
 * A file whose change counts as the person's, though that step's command may have made it.
 */
type SuspectedChange = {
    path: string;
    index: number;
};
/**
 * A checkpoint as a line of a timeline.
 */
type TimelineEntry = {
    /**
     * Its position, from 0.
     */
    index: number;
    checkpointId: string;
    timestamp: string;
    event: CheckpointEvent;
    phase?: string;
    /**
     * One readable line.
     */
    summary: string;
    /**
     * The branch that it was saved on.
     */
    branch: string;
    /**
     * The session of the subagent or worker that this step started or heard from.
     */
    linkedSession?: string;
    /**
     * What its saver gave as `metadata`.
     */
    metadata?: Record<string, unknown>;
};
type TimelineOptions = {
    /**
     * How many branches `createBranch` may make in a session. Default: the config file's, else no limit.
     */
    maxBranches?: undefined | number;
};
/**
 * What was spent. `input` leaves out the tokens that were read from the cache or written to it.
 */
type TokenUsage = {
    input: number;
    output: number;
    cacheRead: number;
    cacheWrite: number;
    /**
     * In dollars.
     */
    cost: number;
};
/**
 * A message, a tool call with its result, or any other line of a transcript.
 */
type TranscriptEntry = {
    /**
     * Its index.
     */
    id: number;
    /**
     * A `tool_result` is one whose call is not in the transcript.
     */
    type: TranscriptEntryKind;
    role?: string;
    toolName?: string;
    /**
     * One line of at most 120 characters.
     */
    summary: string;
    content: string;
    expanded: boolean;
    /**
     * Epoch milliseconds.
     */
    timestamp?: number;
    /**
     * Where the subagent or worker that it started is recorded.
     */
    link?: TranscriptLink;
};
type TranscriptEntryKind = "message" | "tool_call" | "tool_result" | "system";
/**
 * Where the work that an entry started is recorded.
 */
type TranscriptLink = {
    "session": string;
} | {
    "task": string;
};
/**
 * How much of a worker's transcript to read.
 */
type TranscriptReadOptions = {
    /**
     * All of it, in place of the tail.
     */
    full?: undefined | boolean;
    /**
     * Default 256 KiB, and at least 1 KiB.
     */
    maxTailBytes?: undefined | number;
};
type TryOptions = {
    /**
     * Default: the cursor's position.
     */
    fromPosition?: undefined | number;
    /**
     * Several run side by side, as `NAME-1`, `NAME-2` and so on.
     */
    decisions?: undefined | Array<unknown>;
    inputs?: undefined | Record<string, unknown>;
    model?: undefined | string;
    /**
     * Without one, the session's own agent is forked.
     */
    command?: undefined | Command;
    check?: undefined | Command;
    files?: undefined | StartingFiles;
    repeat?: undefined | number;
    replayPrompts?: undefined | boolean;
    allow?: undefined | Array<string>;
};
/**
 * What is left out comes from the config file.
 */
type WhatIfOptions = {
    enabled?: undefined | boolean;
    maxScenarios?: undefined | number;
    autoCompare?: undefined | boolean;
};
/**
 * Which files a step without a snapshot may be given, beyond the exact ones.
 */
type WhichFiles = "rebuilt";
/**
 * The real workspace changed while something ran in a copy of it.
 */
type WorkspaceChange = {
    workspace: string;
    /**
     * Those under `.git` are named, and not saved.
     */
    paths: Array<string>;
    /**
     * Holds its files from before.
     */
    checkpointId: string;
};
/**
 * The descriptor of a file that was just written, as a run's manifest lists it.
 */
type WrittenArtifact = {
    kind: "metadata";
    path: string;
    createdAt: string;
    producer: string;
    sizeBytes: number;
    /**
     * SHA-256, in hexadecimal.
     */
    contentHash: string;
    retention: "run";
};

/** What a saver says about a checkpoint. Summaries are made from it. */
type CheckpointMetadata = Omit<StoredMetadata, "linkedSession" | "linkedSessions">;
interface CheckpointInput<State = unknown> extends CheckpointMetadata {
    /** Captured before `saveCheckpoint` returns, so it is safe to change straight away. */
    state: State;
    /** Default: now. It is only shown: order comes from parentage. */
    createdAt?: string | Date | number | undefined;
    /** Default: the running scenario's branch, else `$RETREAD_BRANCH` for `$RETREAD_SESSION`, else `main`. */
    branch?: string | undefined;
    /** A folder to snapshot with the checkpoint. Await the save before changing it. Default: the parent's files. */
    workspace?: string | undefined;
}
interface ValueChange {
    checkpointId: string;
    index: number;
    /** Undefined where it was removed. Past the first few megabytes, a value is fetched when it is read. */
    readonly value: unknown;
}

/** Saves and reads checkpoints. Any number of processes can share one store. */
declare class CheckpointManager<State = unknown> {
    #private;
    /** The store's folder. It is created by the first save. */
    readonly dir: string;
    constructor(options?: CheckpointManagerOptions);
    /**
     * Saves a checkpoint after the branch's latest. Saves keep the order of the calls, awaited or not.
     * Rejects, naming the path, for a state that holds a function, symbol, cycle, or a built-in such as a Blob.
     * Resolves to null when recording is disabled.
     */
    saveCheckpoint(sessionId: string, checkpoint: CheckpointInput<State>): Promise<SavedCheckpoint | null>;
    /** One branch with its ancestors, oldest first, without states. Empty for a session that does not exist. */
    listCheckpoints(sessionId: string, options?: ListOptions): Promise<Checkpoint[]>;
    /** The checkpoint with the caller's own copy of its state. */
    loadCheckpoint<Loaded = State>(id: string): Promise<Checkpoint & {
        state: Loaded;
    }>;
    /** The caller's own copy of the state, or of the part at the JSON pointer `path` (undefined if there is none). */
    getStateAt<Loaded = State>(id: string, options?: {
        path?: undefined;
    }): Promise<Loaded>;
    getStateAt<Part = unknown>(id: string, options: {
        path?: string | undefined;
    }): Promise<Part>;
    /** The JSON Patch (RFC 6902) that turns the first state into the second. */
    diff(fromId: string, toId: string): Promise<PatchOp[]>;
    /** Each change of the value at a JSON pointer along one branch (default `main`), oldest first. */
    history(sessionId: string, pointer: string, options?: {
        branch?: string | undefined;
    }): Promise<ValueChange[]>;
    /** Each place where a text came into a run, on every branch. Unless asked otherwise: oldest first, and case matters. */
    search(text: string, options?: SearchOptions): Promise<SearchHit[]>;
    /** A branch (default `main`) summed up: its turns, files and cost, and the steps worth a look. */
    summary(sessionId: string, options?: {
        branch?: string | undefined;
    }): Promise<RunSummary>;
    /** A branch's entries, oldest first. `prompts` and `errors` add to each other, and the others narrow the list. */
    log(sessionId: string, options?: LogFilter & {
        branch?: string | undefined;
    }): Promise<TimelineEntry[]>;
    /** Tokens and cost of a session with its subagents. By day, session or project, of the store unless one is named. */
    stats(options?: StatsOptions): Promise<StatsRow[]>;
    /** What the model was given for the reply at or before a checkpoint. */
    context(id: string): Promise<ModelContext>;
    /** For each line of a file as of a checkpoint, the step that wrote it. */
    blameFile(id: string, path: string): Promise<BlamedLine[]>;
    /** The files and links that differ between two checkpoints' snapshots, sorted by path. */
    diffFiles(fromId: string, toId: string): Promise<FileChange[]>;
    /** What `retread cat --json` gives: a file as of a checkpoint, and how that is known. It rejects if there is none. */
    fileAt(id: string, path: string): Promise<FileContent>;
    /** The bytes of `fileAt`, or a link's target, or undefined. `path` is absolute or from the workspace. */
    readFileAt(id: string, path: string): Promise<Buffer | undefined>;
    /** The files that differ between two checkpoints, each with the lines added and removed. */
    diffStat(fromId: string, toId: string, options?: DiffOptions): Promise<FileStat[]>;
    /** The change of the files between two checkpoints, as `git apply` takes it. */
    diffPatch(fromId: string, toId: string, options?: DiffOptions): Promise<FilesPatch>;
    /** Saves the files as a checkpoint of the session's active branch, with that branch's state. */
    snapshot(sessionId: string, options?: SnapshotOptions): Promise<SnapshotResult>;
    /**
     * Puts a checkpoint's files back, after saving all that it overwrites or deletes, and adds a ROLLBACK to the
     * session's active branch. It deletes nothing that no snapshot could see. `id` may be an earlier `undoId`.
     */
    restore(id: string, options?: RestoreOptions): Promise<RestoreResult>;
    /** Undoes the file changes of a step or a range and keeps the later ones. A conflict rejects and changes nothing. */
    revert(id: string, options?: RevertOptions): Promise<RestoreResult>;
    /** Writes a checkpoint's files into a new or empty folder. */
    checkout(id: string, folder: string, options?: CheckoutOptions): Promise<FilesWritten>;
    /** Imports an agent's transcript, whole or not at all. Importing again adds only what is missing. */
    importSession(path: string): Promise<ImportResult>;
    /** Imports what is new in this project, in `paths` or in all projects, and lists it. The session in use stays. */
    importHistory(options?: ImportOptions): Promise<ImportedHistory>;
    /** Writes a session with its branches, scenarios, subagents and files to a .retread or .html file, without secrets. */
    exportSession(sessionId: string, path: string, options?: ExportOptions): Promise<ExportResult>;
    /** Imports an export or a store's folder, and trusts neither. Lists each session after its subagents. */
    importShared(path: string, options?: ImportSharedOptions): Promise<ImportResult[]>;
    /** Newest first, each with its title and cost, and followed by its subagents. */
    sessions(options?: SessionFilter): Promise<ListedSession[]>;
    /** Oldest first. */
    listSessions(): Promise<SessionInfo[]>;
    /** Deletes a session with its branches, scenarios and subagents. Resolves to false if there was none. */
    deleteSession(sessionId: string): Promise<boolean>;
    /** Deletes the oldest sessions, but not the one in use, running ones or the last undo. Default: the user's retention. */
    prune(options?: PruneOptions): Promise<PruneResult>;
    /** Where the store is and what it holds. */
    status(): Promise<StoreStatus>;
    /** Waits for queued saves and lets go of the file. A process may also exit without it. */
    close(): Promise<void>;
}

/** Every error that retread throws. Branch on `code`, never on the wording. */
declare class RetreadError extends Error {
    /** `retread/langgraph` has a copy of this class. */
    static [Symbol.hasInstance](value: unknown): boolean;
    readonly name = "RetreadError";
    readonly code: ErrorCode;
    /** What can be done about it, where that is known. `message` ends with it too. */
    readonly hint: string | undefined;
    constructor(code: ErrorCode, message: string, options?: {
        cause?: unknown;
        hint?: string | null | undefined;
    });
}

/** What a timeline needs of a checkpoint manager. `CheckpointManager` is one; so is any object with these methods. */
interface CheckpointSource {
    listCheckpoints(sessionId: string, options: {
        limit: number;
    }): Promise<ListedCheckpoint[]> | ListedCheckpoint[];
    loadCheckpoint(checkpointId: string): unknown;
    getStateAt(checkpointId: string): unknown;
}
/** The type of the states that a checkpoint manager holds. */
type StateOf<Manager extends CheckpointSource> = Manager extends CheckpointManager<infer State> ? State : Awaited<ReturnType<Manager["getStateAt"]>>;
interface ListedCheckpoint extends CheckpointMetadata {
    checkpointId: string;
    createdAt?: string | undefined;
    /** Default: `main`. */
    branch?: string | undefined;
    /** Where a branch that the timeline does not know yet forks. Default: the last one listed on `main`. */
    parentId?: string | null | undefined;
}
/** Where a move ended. */
interface Arrival<State = unknown> {
    position: number;
    checkpoint: TimelineEntry;
    /** The caller's own copy. */
    state: State;
    atEnd?: undefined;
    atBeginning?: undefined;
}
interface BranchDetails {
    name: string;
    createdAt: string;
    /** The id of the checkpoint that it forks after. */
    branchPoint: string;
    branchPosition: number;
    parent: string;
    /** Its own entries. */
    timeline: TimelineEntry[];
}

/** Pauses a playing replay on a step that meets every condition given. */
interface Breakpoint<State = unknown> {
    event?: CheckpointEvent | undefined;
    /** A JSON pointer. The step must change something at or under it. */
    path?: string | undefined;
    when?: ((step: ReplayStep<State>) => unknown) | undefined;
}
/** What is left out comes from the config file. */
type ReplayOptions<State = unknown> = {
    [Key in keyof ReplayConfig]?: ReplayConfig[Key] | undefined;
} & {
    breakpoints?: Breakpoint<State>[] | undefined;
};
/** Other options given here replace the engine's. */
type ReplayRange<State = unknown> = ReplayOptions<State> & {
    /** Default: 0. */
    from?: number | undefined;
    /** Default, and at most: the last position. */
    to?: number | undefined;
};
interface ReplayStep<State = unknown> {
    /** The position arrived at. */
    step: number;
    total: number;
    checkpoint: TimelineEntry;
    /** The patch from the position left. */
    readonly changes: PatchOp[];
    /** Built only if it is read. */
    readonly state: State;
}
type ReplayArrival<State = unknown> = Arrival<State> & {
    readonly changes: PatchOp[];
};
interface ReplayEvents<State = unknown> {
    replay_started: {
        position: number;
    };
    replay_complete: {
        steps: number;
    };
    step: ReplayStep<State>;
    step_back: ReplayStep<State>;
    paused: {
        step: number;
    };
    paused_on_decision: ReplayArrival<State>;
    paused_on_error: ReplayArrival<State>;
    paused_on_breakpoint: ReplayArrival<State> & {
        breakpoint: Breakpoint<State>;
    };
    resumed: {
        step: number;
    };
    stopped: {
        step: number;
    };
    speed_changed: {
        speed: number;
    };
}

/**
 * A cursor on one branch of one session. Positions count from 0.
 * Calls take effect in the order made, and a failed call changes nothing.
 */
declare class TimelineManager<Manager extends CheckpointSource = CheckpointSource> {
    #private;
    readonly checkpointManager: Manager;
    readonly mainBranch = "main";
    constructor(checkpointManager: Manager, options?: TimelineOptions);
    /** The active branch: its ancestors, then its own checkpoints. */
    get timeline(): TimelineEntry[];
    /** -1 on an empty timeline. */
    get currentPosition(): number;
    get activeBranch(): string;
    /** Every branch but `main`, by name. */
    get branches(): Map<string, BranchDetails>;
    /** Loads a session with its branches and scenarios, and puts the cursor on the latest checkpoint. */
    buildTimeline(sessionId: string): Promise<TimelineEntry[]>;
    /** Takes in checkpoints saved since, and keeps the cursor. */
    refresh(): Promise<TimelineEntry[]>;
    /** One readable line for a checkpoint. */
    generateSummary(checkpoint: CheckpointMetadata): string;
    getCurrentPosition(): CurrentPosition;
    /** Moves the cursor. No file is touched, and a running agent's saves are not redirected. */
    jumpTo<State = StateOf<Manager>>(position: number): Promise<Arrival<State>>;
    stepForward<State = StateOf<Manager>>(): Promise<Arrival<State> | {
        atEnd: true;
    }>;
    stepBackward<State = StateOf<Manager>>(): Promise<Arrival<State> | {
        atBeginning: true;
    }>;
    /** Starts a branch at the cursor and makes it the active one. */
    createBranch(branchName: string): Promise<CreatedBranch>;
    /** Makes a branch the active one, with the cursor on its latest checkpoint. */
    switchBranch(branchName: string): Promise<{
        branch: string;
        timeline: TimelineEntry[];
        branchPoint?: number;
    }>;
    /** `main` first, then in the order made. */
    listBranches(): BranchInfo[];
}

/** Plays a range of a timeline back, by hand or on a clock. */
declare class ReplayEngine<Manager extends CheckpointSource = CheckpointSource, State = StateOf<Manager>> {
    #private;
    readonly timeline: TimelineManager<Manager>;
    readonly config: ReplayConfig;
    /** Kept up to date in place. */
    readonly state: ReplayState;
    readonly listeners: Set<{
        event: string;
        callback: (data: never) => unknown;
    }>;
    constructor(timelineManager: TimelineManager<Manager>, options?: ReplayOptions<State>);
    /** Moves to `from`. With `autoPlay` it then plays, and resolves when that pauses or ends. */
    startReplay(options?: ReplayRange<State>): Promise<ReplayState>;
    /** Plays until a pause, a stop or the end. There is one play loop however often this is called. */
    play(): Promise<void>;
    /** One step ahead. Reaching the end completes the replay. */
    step(): Promise<ReplayArrival<State> | {
        atEnd: true;
    }>;
    stepBack(): Promise<ReplayArrival<State> | {
        atBeginning: true;
    }>;
    /** Takes effect at once: no `step` event follows. */
    pause(): void;
    resume(): Promise<void>;
    /** Takes effect at once: no `step` event follows. */
    stop(): void;
    /** Above 0. It applies to the wait in progress too. */
    setSpeed(speed: number): void;
    /** How many milliseconds playing waits after that step. */
    calculateDelay(result?: {
        position?: number;
    }): number;
    /** Returns the function that unsubscribes. A listener that throws gives a process warning and stops nothing. */
    on<Event extends keyof ReplayEvents>(event: Event, callback: (data: ReplayEvents<State>[Event]) => unknown): () => boolean;
    emit<Event extends keyof ReplayEvents>(event: Event, data: ReplayEvents<State>[Event]): void;
    /** The wait between steps. A pause, a stop or a change of speed cuts it short. */
    sleep(ms: number): Promise<void>;
}

/** Tries other decisions from a point of a timeline, and compares how they turn out. */
declare class WhatIfAnalyzer {
    #private;
    readonly timeline: TimelineManager;
    flowEngine: FlowEngine | undefined;
    constructor(timelineManager: TimelineManager, flowEngine?: FlowEngine, options?: WhatIfOptions);
    /** The session's scenarios by id, in the order made. */
    get scenarios(): Map<string, Scenario>;
    /** Forks the branch `whatif_<name>`. The cursor and the active branch stay as they are. */
    createScenario(name: string, options?: ScenarioOptions): Promise<Scenario>;
    /** Runs the flow engine from the altered state. If the engine throws, the scenario fails and this rejects. */
    runScenario(scenarioId: string): Promise<Scenario>;
    /** Runs scenarios side by side, 4 at a time by default. One that fails comes back as `failed`, and stops no other. */
    runScenarios(scenarioIds: string[], options?: {
        concurrency?: number | undefined;
    }): Promise<Scenario[]>;
    /**
     * What `retread whatif` does: runs a command, or the session's own agent, in a scratch copy of the files. Resolves to
     * one scenario for each decision.
     */
    whatIf(name: string, options?: WhatIfRunOptions): Promise<Scenario[]>;
    /** The first checkpoint of the active branch whose files fail the command, which is `timeTravel.check` by default. */
    bisect(command?: Command, options?: BisectOptions): Promise<BisectResult>;
    /** Deletes a scenario that is not running, with its branch. Its name can then be used again. */
    deleteScenario(scenarioId: string): Promise<void>;
    /** A copy of the state with the scenario's alternatives applied. */
    applyAlternatives<State>(state: State, scenario: Alternatives & {
        originalDecision?: unknown;
    }): State;
    /** Each side is a scenario's id or name, or `"original"`: what really happened after the other's branch point. */
    compareScenarios(scenarioId1: string, scenarioId2: string): Promise<ScenarioComparison>;
    /** Compares two lists of paths, or of objects with a `path`. */
    compareLists(list1?: readonly (string | {
        path: string;
    })[], list2?: readonly (string | {
        path: string;
    })[]): ListComparison;
    listScenarios(): ScenarioSummary[];
}

/** The groups that {@link classifyEventChannel} sorts event types into. */
type EventChannel = "worker:progress" | "worker:lifecycle" | "worker:stream" | "run:state" | "ui:invalidate";
/** The types that the bridge and pi-crew's log give. Any other string can be emitted too. */
type RunEventType = "task_started" | "task_completed" | "task_failed" | "task_cancelled" | "worker_status" | "mailbox_updated" | "effectiveness_changed" | "run_started" | "run_completed" | "run_failed" | "run_blocked" | "run_cancelled" | "run.cache_invalidated";
/** What travels on {@link runEventBus}. */
interface RunEventPayload {
    type: RunEventType | (string & {});
    runId: string;
    taskId?: string | undefined;
    /** An ISO time. */
    timestamp?: string | undefined;
    /** For `worker_status`, a {@link StreamBridgeEvent}. */
    data?: unknown;
    /** `emit` fills it in from the type. */
    channel?: EventChannel;
    /** Its number in the run's log, if it was logged. */
    seq?: number | undefined;
}
/** A listener on {@link runEventBus}. What it throws reaches neither the emitter nor other listeners. */
type RunEventCallback = (event: RunEventPayload) => void;
/** A line of a pi-crew run's `events.jsonl`. */
interface LoggedTeamEvent {
    type: string;
    runId: string;
    taskId?: string;
    time?: string;
    data?: unknown;
    metadata?: {
        seq?: number;
    };
}
/** What a worker passed to its `submit_result` tool. */
interface SubmittedResult {
    summary: string;
    toolCallId: string;
    artifacts?: Record<string, string>;
    structuredData?: Record<string, unknown>;
}
/** One line of a worker's stream, cut down to what a display needs. */
interface StreamBridgeEvent {
    runId: string;
    taskId: string;
    /** The line's `type`, or "". */
    eventType: string;
    /** When it was read, in epoch milliseconds. */
    timestamp: number;
    toolName?: string;
    /** The tool's arguments as JSON, at most 200 long. It ends in `...` if it was cut. */
    toolArgs?: string;
    intent?: string;
    /** Input and output tokens of the reply that the line belongs to. */
    tokens?: number;
    extractedToolData?: {
        submit_result?: SubmittedResult;
    } & Record<string, unknown>;
    /** The next piece of a reply. Only {@link EventStreamBridge} sets this and the two below. */
    delta?: string;
    toolCallId?: string;
    isError?: boolean;
}
/** Emits an event as `worker_status`. */
type StreamBridgeHandler = (event: StreamBridgeEvent) => void;
/** One task's hold on its run's handler. Calling it calls the handler. */
interface StreamBridgeRegistration extends StreamBridgeHandler {
    /** The same for all of a run's registrations. */
    handler: StreamBridgeHandler;
    dispose: () => void;
}
/** The options of {@link EventStreamBridge}. */
interface EventStreamBridgeOptions {
    runId: string;
    taskId: string;
    /** Saves each finished message as a checkpoint. `sessionId` defaults to the agent's own id for the run. */
    record?: {
        manager: CheckpointManager;
        sessionId?: string;
    };
}
/** What a stream came to. */
interface StreamSummary extends StreamTotals {
    /** The session that it was recorded in. */
    sessionId?: string;
}
/** The options of {@link RenderCoalescer}. */
interface RenderCoalescerOptions {
    /** Hears, before a timed render, how many further requests it absorbed, if any. */
    onDrop?: (absorbed: number) => void;
}

/** Delivers each event before `emit` returns. Every `on…` method returns the function that unsubscribes. */
declare class RunEventBus {
    #private;
    on(runId: string, listener: RunEventCallback): () => void;
    off(runId: string, listener: RunEventCallback): void;
    onAny(listener: RunEventCallback): () => void;
    onChannel(channel: EventChannel, listener: RunEventCallback): () => void;
    onChannelForRun(channel: EventChannel, runId: string, listener: RunEventCallback): () => void;
    /**
     * Like `on`, but first gives the listener what the log holds after `lastSeq`, up to 1,000 lines.
     * An event that was replayed does not come again live. The log need not exist.
     */
    onWithReplay(runId: string, eventsPath: string, lastSeq: number, listener: RunEventCallback): () => void;
    /** Fills in `channel`, and hands this very object to listeners: `on`, `onAny`, `onChannel`, `onChannelForRun`. */
    emit(event: RunEventPayload): void;
    /** All listeners, or those that `on` added for one run. */
    listenerCount(runId?: string): number;
    /** Removes every listener. New ones can be added afterwards. */
    dispose(): void;
}
/** The process's one bus for the events of runs. */
declare const runEventBus: RunEventBus;
/** Emits a line of a run's log, if {@link teamEventToRunEventType} has a type for it. */
declare function emitFromTeamEvent(event: LoggedTeamEvent): void;
/** The bus as pi-crew's `RenderScheduler` takes it. `on` gives `undefined` for a channel that is not listed. */
declare function runEventBusAsRenderScheduler(channels: readonly EventChannel[]): {
    on(channel: string, listener: RunEventCallback): (() => void) | undefined;
};

/** Turns a burst of requests into one render. Its timer never keeps the process alive. */
declare class RenderCoalescer {
    #private;
    constructor(render: () => void, intervalMs?: number, { onDrop }?: RenderCoalescerOptions);
    /** Whether a render is due. */
    get pending(): boolean;
    /** Renders after the interval. Further requests meanwhile join this one, and do not delay it. */
    request(): void;
    /** Renders now, requested or not, in place of the render that was due. */
    flush(): void;
    /** Drops the render that was due. */
    dispose(): void;
}

/** Turns the raw output of `pi --mode json` or Claude Code's `stream-json` into events on {@link runEventBus}. */
declare class EventStreamBridge {
    #private;
    constructor(options: EventStreamBridgeOptions);
    /** The run so far. It is there even when recording has failed. */
    get summary(): StreamSummary;
    /** Emits one `worker_status` for each line that the chunk completes, in order, before it returns. */
    write(chunk: Uint8Array | string): void;
    /** Reads a last line that has no newline. With `record`, resolves once all is saved, and rejects if it was not. */
    end(): Promise<StreamSummary>;
    /** Writes all that `readable` gives, then ends. If it fails, what came before is still saved. */
    attach(readable: AsyncIterable<Uint8Array | string>): Promise<StreamSummary>;
}

/** Each task registers, and disposes when it ends. The run's handler falls silent when the last one has. */
declare function registerStreamBridge(runId: string): StreamBridgeRegistration;
/** Silences the run's handler at once, whoever still holds it. */
declare function unregisterStreamBridge(runId: string): void;

/** The channel that carries a type. An unknown one is `worker:progress`. */
declare function classifyEventChannel(type: string): EventChannel;
/** The bus's type for a line of a run's log. `undefined` for one that the bus does not carry. */
declare function teamEventToRunEventType(event: Pick<LoggedTeamEvent, "type">): RunEventType | undefined;

/** The event for one parsed line of a worker's stream. Null for a value that is no object. */
declare function bridgeEventFromJsonEvent(runId: string, taskId: string, raw: unknown): StreamBridgeEvent | null;

/** What a worker's final output is written in. */
type OutputFormat = "json" | "markdown" | "text";
/** A task packet's `outputSchema`. It names its format as `format` or as `type`. */
type TaskOutputSchema = ({
    format: OutputFormat;
} | {
    type: OutputFormat;
}) & {
    /** JSON Schema, which a TypeBox object is, or JTD. It counts only for the format `json`. */
    schema?: unknown;
    description?: string;
    example?: string;
};
/** The part of a worker's prompt that asks for this output. It goes just before the prompt's `Task:`. */
declare function renderOutputSchemaBlock(outputSchema: TaskOutputSchema): string;

/** What was found in a worker's output. */
interface ExtractedResult {
    structured: boolean;
    /** The answer as `JSON.parse` gives it, or null if there is none. */
    data: unknown;
    /** The output, untouched. */
    rawText: string;
    /** Why a value that was there is refused: it does not match the schema, or it is nested too deep. */
    error?: string;
    /** Set if the answer's syntax had to be mended. */
    repaired?: boolean;
    /** Set if the output was cut off. */
    truncated?: boolean;
}
/** Finds the structured answer in workers' outputs, with a schema that is compiled once. */
declare class ResultExtractor {
    #private;
    /** `schema` is JSON Schema, JTD or a task packet's `outputSchema`. An invalid one throws `INVALID_SCHEMA`. */
    constructor(schema?: unknown);
    extract(raw: string): ExtractedResult;
    /** Tells the worker exactly what to fix. It is empty if there is nothing to fix. */
    retryPrompt(result: ExtractedResult): string;
    /** Extracts, and writes the result, structured or not and secrets masked, to `metadata/<taskId>.result.json`. */
    writeResult(artifactsRoot: string, taskId: string, raw: string): ExtractedResult;
}
/** Finds the structured answer in a worker's output. `schema` is as for {@link ResultExtractor}. */
declare function extractStructuredResult(raw: string, schema?: unknown): ExtractedResult;

/** What a message is for. */
type MailboxMessageKind = NonNullable<MailboxMessage["kind"]>;
/** How soon a message should be read. */
type MailboxMessagePriority = NonNullable<MailboxMessage["priority"]>;
/** Whether a message interrupts its worker or waits for the next turn. */
type MailboxDeliveryMode = NonNullable<MailboxMessage["deliveryMode"]>;
/** A message to append. */
type MailboxMessageInput = Omit<MailboxMessage, "id" | "runId" | "createdAt" | "status"> & {
    id?: string;
    status?: MailboxMessageStatus;
};
/** A steering or follow-up message to a task. */
interface MailboxGuidanceInput {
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
/** Hears of each message that this process appends. */
type MailboxAppendObserver = (message: MailboxMessage) => void;

/** The descriptor of a file under a run's artifacts folder. */
interface ArtifactDescriptor {
    kind: string;
    path: string;
    createdAt?: string;
    /** A task id, or the part of pi-crew that wrote the file. */
    producer?: string;
    sizeBytes?: number;
    /** SHA-256, in hexadecimal. */
    contentHash?: string;
    retention?: string;
}
/** A pi-crew run's `manifest.json`. Each function reads only the fields that it needs. */
interface TeamRunManifest {
    runId: string;
    /** The run's state folder, `<crew>/state/runs/<runId>`. */
    stateRoot: string;
    /** `<crew>/artifacts/<runId>`. */
    artifactsRoot?: string;
    artifacts?: ArtifactDescriptor[];
    schemaVersion?: number;
    team?: string;
    workflow?: string;
    goal?: string;
    status?: string;
    workspaceMode?: string;
    createdAt?: string;
    updatedAt?: string;
    cwd?: string;
    tasksPath?: string;
    eventsPath?: string;
}
/** Where a crew's task stands. */
type TeamTaskStatus = "queued" | "running" | "waiting" | "completed" | "failed" | "cancelled" | "skipped" | "needs_attention";
/** The tokens that a crew's task used. */
interface TeamTaskUsage {
    input?: number;
    output?: number;
    cacheRead?: number;
    cacheWrite?: number;
    cost?: number;
}
/** An entry of a run's `tasks.json`. */
interface TeamTaskState {
    id: string;
    runId?: string;
    stepId?: string;
    role?: string;
    agent?: string;
    title?: string;
    status?: TeamTaskStatus;
    /** Step ids, or else task ids. */
    dependsOn?: string[];
    cwd?: string;
    startedAt?: string;
    finishedAt?: string;
    usage?: TeamTaskUsage;
    /** Of all the task's turns. It wins over `usage`, which in pi-crew 0.10 is the last turn's. */
    lifetimeUsage?: TeamTaskUsage;
    resultArtifact?: ArtifactDescriptor;
    logArtifact?: ArtifactDescriptor;
    transcriptArtifact?: ArtifactDescriptor;
    exitCode?: number | null;
    error?: string;
}

/** Appends to the box of `message.taskId`, or to the run's own. It is on disk, secrets masked, when this returns. */
declare function appendMailboxMessage(manifest: TeamRunManifest, message: MailboxMessageInput): MailboxMessage;
/** Sends a task an urgent message that interrupts it. */
declare function appendSteeringMessage(manifest: TeamRunManifest, input: MailboxGuidanceInput): MailboxMessage;
/** Sends a task a message for its next turn. */
declare function appendFollowUpMessage(manifest: TeamRunManifest, input: MailboxGuidanceInput): MailboxMessage;
/** {@link appendMailboxMessage} off the main thread. A run's async appends keep the order of their calls. */
declare function appendMailboxMessageAsync(manifest: TeamRunManifest, message: MailboxMessageInput): Promise<MailboxMessage>;
/** {@link appendSteeringMessage} off the main thread. */
declare function appendSteeringMessageAsync(manifest: TeamRunManifest, input: MailboxGuidanceInput): Promise<MailboxMessage>;
/** {@link appendFollowUpMessage} off the main thread. */
declare function appendFollowUpMessageAsync(manifest: TeamRunManifest, input: MailboxGuidanceInput): Promise<MailboxMessage>;
/** Calls `observer` in a microtask after each append of this process. Returns the function that unsubscribes. */
declare function registerMailboxAppendObserver(observer: MailboxAppendObserver): () => void;
/** The messages of one task's boxes or, without `taskId`, of the run's own. Oldest first; bad lines are skipped. */
declare function readMailbox(manifest: TeamRunManifest, direction?: MailboxDirection, taskId?: string, kind?: MailboxMessageKind): MailboxMessage[];
/** The messages of every box, oldest first. With an aborted `signal` the tasks' boxes are left out. */
declare function readAllMailboxMessages(manifest: TeamRunManifest, direction?: MailboxDirection, signal?: AbortSignal): MailboxMessage[];
/** The messages of one kind from every box, oldest first. */
declare function listMailboxByKind(manifest: TeamRunManifest, kind: MailboxMessageKind, direction?: MailboxDirection): MailboxMessage[];
/** The message of that id, from any box. */
declare function readMailboxMessage(manifest: TeamRunManifest, id: string): MailboxMessage | undefined;
/** The oldest message with that `data.requestId`, from any box. */
declare function findMailboxMessageByRequestId(manifest: TeamRunManifest, requestId: string): MailboxMessage | undefined;
/** Each message's current status. A corrupt `delivery.json` is renamed, and reads as empty. */
declare function readDeliveryState(manifest: TeamRunManifest): MailboxDeliveryState;
/** Keeps a message from being replayed. Throws `NOT_FOUND` for an unknown id. */
declare function acknowledgeMailboxMessage(manifest: TeamRunManifest, id: string): MailboxDeliveryState;
/** All inbox mail that is not acknowledged, which now counts as delivered. */
declare function replayPendingMailboxMessages(manifest: TeamRunManifest): MailboxReplayResult;
/** Checks every box. `repair` moves bad lines to `<box>.corrupt-<time>` and adds missing delivery entries. */
declare function validateMailbox(manifest: TeamRunManifest, options?: {
    repair?: boolean;
    signal?: AbortSignal;
}): MailboxValidationReport;
/** Sets `repliedAt` and `replyContent` on a message, if it exists. {@link replyToMessage} also sends the reply. */
declare function updateMailboxMessageReply(manifest: TeamRunManifest, id: string, text: string): void;
/**
 * Appends a reply to the asker's inbox, marks the question, and returns the reply. One after the deadline is kept too.
 * `from` defaults to whoever was asked.
 */
declare function replyToMessage(manifest: TeamRunManifest, id: string, reply: {
    from?: string;
    body: string;
}): MailboxMessage;
/**
 * Resolves with the first reply to a message, from any process. Rejects with `DEADLINE` at its `replyDeadline`, and
 * with the signal's reason on an abort. Without a deadline it waits for as long as it takes.
 */
declare function waitForReply(manifest: TeamRunManifest, id: string, options?: {
    signal?: AbortSignal;
}): Promise<MailboxMessage>;
/** The part of a worker's prompt that lists its open questions and how to answer them, or `""`. */
declare function renderPendingReplies(manifest: TeamRunManifest, taskId: string): string;

/** A step of a pi-crew workflow, as far as it passes results on. */
interface WorkflowStep {
    id?: string;
    role?: string;
    task?: string;
    /** Files under `shared/` that the step's worker is shown. */
    reads?: string[] | false;
    /** The file under `shared/` that takes its result. The default is `<task id>.md`. */
    output?: string | false;
}
/** pi-crew passes its cache of results along. They are read afresh. */
type ReadCache = object;
/** The results of the tasks in `task.dependsOn`, and the shared files in `step.reads`. */
declare function collectDependencyOutputContext(manifest: TeamRunManifest, tasks: readonly TeamTaskState[], task: TeamTaskState, step?: WorkflowStep, _cache?: ReadCache): DependencyOutputContext;
/** The context as text for a worker's prompt. It is empty if there is nothing to tell. */
declare function renderDependencyOutputContext(context: DependencyOutputContext): string;
/** The path of `shared/<name>` among the run's artifacts. A name that leads elsewhere throws `UNSAFE_PATH`. */
declare function sharedPath(manifest: TeamRunManifest, name: string): string;
/** Copies the task's result to `shared/`, unless there is none or `step.output` is false. */
declare function writeTaskSharedOutput(manifest: TeamRunManifest, step: WorkflowStep, task: TeamTaskState): WrittenArtifact | undefined;
/** Records the context that a task was given, in `metadata/<task id>.inputs.json`. */
declare function writeTaskInputsArtifact(manifest: TeamRunManifest, task: TeamTaskState, context: DependencyOutputContext): WrittenArtifact;
/** Each task's status, files and result as text. With a manifest, only results inside the run are read. */
declare function aggregateTaskOutputs(tasks: readonly TeamTaskState[], manifest?: TeamRunManifest, _cache?: ReadCache): string;

/** The options of {@link discoverAgents}. */
interface AgentDiscoveryOptions {
    /** The folder of the built-in agents. Default: `agents/` in an installed pi-crew, if there is one. */
    builtinDir?: string;
}
/** The state of pi-crew's read-only agent overlay. The functions on it return new states. */
interface AgentOverlayState extends AgentSelection {
    entries: AgentEntry[];
    /** Indices into `entries`. */
    expanded: Set<number>;
}

/** The agents that pi-crew finds from `cwd`, with the user's overrides. A file that cannot be used is named in `problems`. */
declare function discoverAgents(cwd: string, options?: AgentDiscoveryOptions): Required<AgentDiscoveryResult>;
/** The enabled agents, by name. Of one name, in any case, the user's wins, then the built-in one, then the project's. */
declare function allAgents(discovery: AgentDiscoveryResult | undefined): AgentConfig[];
/**
 * Changes an agent's override in `~/.pi/agent/pi-crew.json`, atomically, and keeps the rest of that file.
 * Throws, naming the file, if it does not parse.
 */
declare function setAgentOverride(name: string, change: AgentOverrideChange): void;

/** The fields of an agent that the overlay shows. */
declare function agentToEntry(agent: AgentConfig): AgentEntry;
/** The entries sorted by source (project, user, git, builtin) and name, with the first selected. */
declare function createAgentOverlayState(entries: readonly AgentEntry[], maxVisible?: number): AgentOverlayState;
/** Moves the selection one entry up or down, within the list, and scrolls to keep it in sight. */
declare function moveSelection(state: AgentOverlayState, direction: -1 | 1): AgentOverlayState;
/** Opens or closes the selected entry's details. */
declare function toggleExpand(state: AgentOverlayState): AgentOverlayState;
/** The overlay's lines, none wider than `width`. */
declare function renderAgentOverlay(state: AgentOverlayState, width: number): string[];

/** The options of {@link DurableTranscriptViewer}. */
interface DurableTranscriptOptions {
    maxTailBytes?: number | undefined;
    /** In place of {@link readRunTranscript}. Called on opening, on `f` and on each render. */
    readTranscript?: (manifest: TeamRunManifest, taskId?: string, options?: TranscriptReadOptions) => RunTranscript;
}
/** What {@link AgentDashboard} and {@link TranscriptViewer} share. */
interface ViewComponentOptions {
    /** The project's folder. Default: the process's. */
    cwd?: string | undefined;
    /** Called once, when the person leaves with q, Esc or Ctrl-C. */
    done?: ((result: undefined) => void) | undefined;
    /** The most rows to draw, or a function asked on each render. Default 24. */
    height?: number | (() => number) | undefined;
    /** Default: true unless `NO_COLOR` is set. */
    color?: boolean | undefined;
}
/** The options of {@link AgentDashboard}. */
interface AgentDashboardOptions extends ViewComponentOptions, AgentDiscoveryOptions {
}
/** The options of {@link TranscriptViewer}. */
interface TranscriptViewerOptions extends ViewComponentOptions {
    /** A crew's task id, a transcript file or a crew's run folder. Default: the stored session. */
    target?: string | undefined;
    /** A stored session, or the start of its id. Default: the one last used. */
    session?: string | undefined;
    /** The store's folder. */
    dir?: string | undefined;
    /** Called when the transcript has grown: pass pi's `() => tui.requestRender()`. */
    requestRender?: (() => void) | undefined;
}

/** A view with the methods that pi's `ctx.ui.custom` calls. */
declare class ViewComponent {
    #private;
    protected constructor(opening: object, options: ViewComponentOptions, requestRender?: () => void);
    /** The lines to draw, none wider than `width`. */
    render(width: number): string[];
    /** Takes keys or a paste as pi passes them, kitty's keyboard protocol included. */
    handleInput(data: string): void;
    /** Hears which command the person chose, in a view that offers any. */
    protected leaving(_command: string[] | null): void;
    /** Does nothing: nothing drawn depends on pi's theme. */
    invalidate(): void;
    /** Stops following and lets go of everything. After this it draws nothing. */
    dispose(): void;
}
/** The agent dashboard. Space switches an agent on or off, Enter edits its model, Tab changes the source shown. */
declare class AgentDashboard extends ViewComponent {
    constructor(options?: AgentDashboardOptions);
}
/** The transcript viewer. Enter expands an entry, → opens its subagent, ← comes back. Throws if there is nothing to show. */
declare class TranscriptViewer extends ViewComponent {
    constructor(options?: TranscriptViewerOptions);
}

/** Lines in a box. Keys: j, k, PgUp, PgDn, g, G, a (follow the end), and q or Esc, which call `done`. */
declare class DurableTextViewer {
    #private;
    constructor(title: string, subtitle: string, lines: string[], theme: unknown, done: (result: undefined) => void);
    /** The box, no wider than `width`. */
    render(width: number): string[];
    /** Takes a key as pi passes it. */
    handleInput(data: string): void;
    /** Does nothing: the theme is applied on each render. */
    invalidate(): void;
    /** Lets go of the lines. */
    dispose(): void;
}
/** A worker's transcript in a {@link DurableTextViewer}'s box, kept fresh. `f` switches between its tail and all of it. */
declare class DurableTranscriptViewer {
    #private;
    constructor(manifest: TeamRunManifest, theme: unknown, done: (result: undefined) => void, taskId?: string, { maxTailBytes, readTranscript }?: DurableTranscriptOptions);
    /** The box, no wider than `width`. */
    render(width: number): string[];
    /** Takes a key as pi passes it. */
    handleInput(data: string): void;
    /** Does nothing: the theme is applied on each render. */
    invalidate(): void;
    /** Lets go of the lines. */
    dispose(): void;
}

/** One entry per message or tool call, from the lines of a transcript of pi, pi-crew or Claude Code. */
declare function parseTranscriptEntries(lines: readonly string[]): TranscriptEntry[];
/** A copy of the list in which that entry is expanded, or collapsed again. */
declare function toggleEntry(entries: readonly TranscriptEntry[], index: number): TranscriptEntry[];
/** A line for each entry, and its content under each expanded one. No line is wider than `width` terminal cells. */
declare function renderEntries(entries: readonly TranscriptEntry[], width: number): string[];
/** The lines that show one parsed line of a transcript. `theme` is pi's, or anything with its `fg(color, text)`. */
declare function formatTranscriptEvent(event: unknown, theme?: unknown): string[];
/** {@link formatTranscriptEvent} for each line of a transcript. A line that is not JSON stays as it is. */
declare function formatTranscriptText(jsonl: string, theme?: unknown): string[];
/** The formatted tail of a worker's transcript, or else of its `output.log`. Default task: the first with a transcript. */
declare function readRunTranscript(manifest: TeamRunManifest, taskId?: string, options?: TranscriptReadOptions): RunTranscript;

export { AgentDashboard, CheckpointManager, DurableTextViewer, DurableTranscriptViewer, EventStreamBridge, RenderCoalescer, ReplayEngine, ResultExtractor, RetreadError, TimelineManager, TranscriptViewer, WhatIfAnalyzer, acknowledgeMailboxMessage, agentToEntry, aggregateTaskOutputs, allAgents, appendFollowUpMessage, appendFollowUpMessageAsync, appendMailboxMessage, appendMailboxMessageAsync, appendSteeringMessage, appendSteeringMessageAsync, bridgeEventFromJsonEvent, classifyEventChannel, collectDependencyOutputContext, createAgentOverlayState, discoverAgents, emitFromTeamEvent, extractStructuredResult, findMailboxMessageByRequestId, formatTranscriptEvent, formatTranscriptText, listMailboxByKind, moveSelection, parseTranscriptEntries, readAllMailboxMessages, readDeliveryState, readMailbox, readMailboxMessage, readRunTranscript, registerMailboxAppendObserver, registerStreamBridge, renderAgentOverlay, renderDependencyOutputContext, renderEntries, renderOutputSchemaBlock, renderPendingReplies, replayPendingMailboxMessages, replyToMessage, runEventBus, runEventBusAsRenderScheduler, setAgentOverride, sharedPath, teamEventToRunEventType, toggleEntry, toggleExpand, unregisterStreamBridge, updateMailboxMessageReply, validateMailbox, waitForReply, writeTaskInputsArtifact, writeTaskSharedOutput };
export type { AgentConfig, AgentDashboardOptions, AgentDiscoveryOptions, AgentDiscoveryResult, AgentEntry, AgentOverlayState, AgentOverrideChange, Alternatives, Arrival, ArtifactDescriptor, BisectOptions, BisectResult, BlamedLine, BranchDetails, BranchInfo, Breakpoint, ChangedFile, CheckoutOptions, Checkpoint, CheckpointEvent, CheckpointInput, CheckpointManagerOptions, CheckpointMetadata, CheckpointSource, Command, ContextShare, ContextSource, CurrentPosition, DependencyContextEntry, DependencyOutputContext, DiffOptions, DurableTranscriptOptions, ErrorCode, EventChannel, EventStreamBridgeOptions, ExecuteOptions, ExportOptions, ExportResult, ExtractedResult, FileChange, FileGrade, FileGrades, FileStat, FilesPatch, FilesWritten, FlowEngine, ImportOptions, ImportResult, ImportSharedOptions, LaterEdits, ListComparison, ListOptions, ListedCheckpoint, ListedSession, LogFilter, LoggedTeamEvent, MailboxAppendObserver, MailboxDeliveryMode, MailboxDeliveryState, MailboxDirection, MailboxGuidanceInput, MailboxMessage, MailboxMessageInput, MailboxMessageKind, MailboxMessagePriority, MailboxMessageStatus, MailboxReplayResult, MailboxValidationIssue, MailboxValidationReport, ModelContext, OtherSessionEdit, OutputFormat, PatchOp, PricedUsage, ProgramOptions, PruneOptions, PruneResult, RemovedAt, RemovedSecret, RenderCoalescerOptions, ReplayArrival, ReplayConfig, ReplayEvents, ReplayOptions, ReplayRange, ReplayState, ReplayStep, ResourceSource, RestoreOptions, RestoreResult, RevertOptions, RunEventCallback, RunEventPayload, RunEventType, RunSummary, RunTranscript, RunTurn, Scenario, ScenarioCheck, ScenarioComparison, ScenarioOptions, ScenarioResults, ScenarioSummary, SearchHit, SearchOptions, SessionFilter, SessionInfo, Sides, Signal, SignalKind, SkippedPath, SnapshotOptions, StateOf, StatsGrouping, StatsRow, StoreStatus, StreamBridgeEvent, StreamBridgeHandler, StreamBridgeRegistration, StreamSummary, SubmittedResult, SuspectedChange, TaskOutputSchema, TeamRunManifest, TeamTaskState, TeamTaskStatus, TeamTaskUsage, TimelineEntry, TimelineOptions, TranscriptEntry, TranscriptReadOptions, TranscriptViewerOptions, TokenUsage as Usage, ValueChange, ViewComponentOptions, WhatIfOptions, WhatIfRunOptions, WorkflowStep, WrittenArtifact };
