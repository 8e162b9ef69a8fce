export { renderOutputSchemaBlock, type OutputFormat, type TaskOutputSchema } from "./output-schema.ts";
export { extractStructuredResult, type ExtractedResult, ResultExtractor } from "./result-extractor.ts";
