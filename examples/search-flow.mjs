// A small flow that does real work: it picks a way to search a word list, builds it, and tests it.

const SEARCHES = {
  "scan the list": (words) => (word) => words.includes(word),
  // Wrong here, as the tests will find: the list is not sorted.
  "bisect the list": (words) => (word) => {
    let [low, high] = [0, words.length];
    while (low < high) {
      const middle = (low + high) >> 1;
      if (words[middle] < word) low = middle + 1;
      else high = middle;
    }
    return words[low] === word;
  },
  "use a hash set": (words) => {
    const known = new Set(words);
    return (word) => known.has(word);
  },
};

const makeWords = (count) => Array.from({ length: count }, (_, index) => ((index * 2654435761) % 2 ** 32).toString(36));

export class SearchFlow {
  constructor(checkpoints, sessionId) {
    this.save = (event, state, details) => checkpoints.saveCheckpoint(sessionId, { event, state, ...details });
  }

  async run() {
    const state = { variables: { words: 20_000, lookups: 4000 }, decisions: [] };
    await this.save("FLOW_START", state);
    await this.save("PHASE_START", state, { phase: "design" });
    state.decisions.push({ alternative: "scan the list" });
    await this.save("DECISION", state, { phase: "design", decision: "scan the list" });
    return this.executeFromState(state);
  }

  /** Goes on from the decision. A what-if calls this with another one added to `state.decisions`. */
  async executeFromState(state) {
    const started = performance.now();
    const words = makeWords(state.variables.words);
    state.search = state.decisions.at(-1).alternative;
    const has = SEARCHES[state.search](words);
    await this.save("NODE_COMPLETE", state, { phase: "build", nodeId: "search" });

    const wanted = words.slice(-state.variables.lookups);
    const missed = wanted.filter((word) => !has(word)).length;
    state.tests = `${wanted.length - missed} of ${wanted.length} passing`;
    const errors = missed > 0 ? [`${missed} words were not found`] : [];
    if (missed > 0) await this.save("ERROR", state, { phase: "test", error: errors[0] });
    else await this.save("PHASE_COMPLETE", state, { phase: "test" });
    return { success: missed === 0, errors, tests: state.tests, duration: performance.now() - started };
  }
}
