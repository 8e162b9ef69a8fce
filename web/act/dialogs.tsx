// The one dialog that is open, whichever button or key asked for it.
import { useLayoutEffect } from "preact/hooks";
import { isExported } from "../api.ts";
import type { Run } from "../models.ts";
import { signal } from "../signal.ts";
import { type FilesAct, FilesDialog } from "./files.tsx";
import { type Fork, ForkDialog } from "./fork.tsx";

type Wanted = Fork | FilesAct;

const wanted = signal<Wanted | undefined>(undefined);
const close = () => wanted.set(undefined);

export const openDialog = (dialog: Wanted) => isExported || wanted.set(dialog);
export const useIsDialogOpen = () => wanted.use() !== undefined;

export function Dialogs({ session, run }: { session: string; run: Run }) {
  const dialog = wanted.use();
  useLayoutEffect(() => close, []);
  if (dialog?.kind === "files") return <FilesDialog {...dialog} session={session} run={run} onClose={close} />;
  return dialog && <ForkDialog {...dialog} run={run} onClose={close} />;
}
