export function buildPage() {}
