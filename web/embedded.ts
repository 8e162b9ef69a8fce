/** The answers that an exported page carries, by key. A page that has a server has none. */
export const embedded = undefined as ((key: string) => Promise<string | undefined>) | undefined;
