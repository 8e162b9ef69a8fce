// retread and LangGraph's SQLite saver behind one interface, each driven as its own users would.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { emptyCheckpoint } from "@langchain/langgraph-checkpoint";
import { SqliteSaver } from "@langchain/langgraph-checkpoint-sqlite";
import { folderBytes, scratchProject } from "../__test__/support/scratch.mjs";
import retread from "../index.js";

class Saver {
  /** What `load` takes, for each save in order. */
  ids = [];

  constructor(durability) {
    this.durability = durability;
    this.folder = join(scratchProject(), ".planning");
    this.open();
  }

  async bytesOnDisk() {
    await this.close();
    return folderBytes(this.folder);
  }

  async discard() {
    await this.close();
    rmSync(this.folder, { recursive: true });
  }
}

export class Retread extends Saver {
  open() {
    this.manager = new retread.CheckpointManager({ dir: this.folder, durability: this.durability });
  }

  async save(state, session = "run") {
    this.ids.push((await this.manager.saveCheckpoint(session, { event: "NODE_COMPLETE", state })).checkpointId);
  }

  load(index) {
    return this.manager.getStateAt(this.ids[index]);
  }

  /** The timeline's entries, and a cursor over them. */
  async list() {
    const timeline = new retread.TimelineManager(this.manager);
    const { length } = await timeline.buildTimeline("run");
    return {
      length,
      jump: async (index) => (await timeline.jumpTo(index)).state,
      step: async () => (await timeline.stepForward()).state,
    };
  }

  close() {
    return this.manager.close();
  }
}

export class LangGraph extends Saver {
  #heads = new Map();

  open() {
    this.saver = SqliteSaver.fromConnString(join(this.folder, "checkpoints.db"));
    this.saver.setup();
    this.saver.db.pragma(`synchronous = ${this.durability}`);
  }

  async save(state, session = "run") {
    const parent = this.#heads.get(session) ?? { configurable: { thread_id: session, checkpoint_ns: "" } };
    const metadata = { source: "loop", step: this.ids.length, parents: {} };
    const saved = await this.saver.put(parent, { ...emptyCheckpoint(), channel_values: state }, metadata);
    this.#heads.set(session, saved);
    this.ids.push(saved);
  }

  async load(index) {
    return (await this.saver.getTuple(this.ids[index])).checkpoint.channel_values;
  }

  async list() {
    const entries = [];
    for await (const { config } of this.saver.list({ configurable: { thread_id: "run" } })) entries.push(config);
    return { length: entries.length };
  }

  close() {
    this.saver.db.close();
  }
}
