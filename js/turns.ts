const ignore = (): void => {};

/** Runs calls one after another in the order made. A call with none before it starts at once. */
export class Turns {
  #last: Promise<unknown> | undefined;

  take<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last ? this.#last.then(work) : work();
    const settled: Promise<unknown> = result.then(ignore, ignore).then(() => {
      if (this.#last === settled) this.#last = undefined;
    });
    this.#last = settled;
    return result;
  }
}
