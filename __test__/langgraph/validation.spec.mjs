// LangGraph's own suite for savers. langgraph-validation.test.mjs runs it, under vitest.
import { deltaChannelHistoryTests, validate } from "@langchain/langgraph-checkpoint-validation";
import { RetreadSaver } from "retread/langgraph";

let made = 0;
const { DATABASE } = process.env;
const initializer = {
  checkpointerName: "RetreadSaver",
  createCheckpointer: () =>
    new RetreadSaver({ dir: `stores/${++made}`, url: DATABASE && `${DATABASE}?schema=s${made}`, durability: "normal" }),
  destroyCheckpointer: (saver) => saver.close(),
};

validate(initializer);
deltaChannelHistoryTests(initializer);
