// The bar on top of every page.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { isConnected, isExported } from "./api.ts";
import { KeysDialog, useKeys } from "./keys.tsx";
import { Failure, Icon, IconButton, Link } from "./parts.tsx";
import { HOME } from "./route.ts";
import { SearchBox } from "./search.tsx";
import { keptSignal } from "./signal.ts";

const theme = keptSignal("theme", "");

function switchTheme() {
  const isDark = theme.get() ? theme.get() === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  theme.set(isDark ? "light" : "dark");
}

/** The children are the links between the list of sessions and the title. */
export function TopBar({ title, children }: { title: string | undefined; children?: ComponentChildren }) {
  const [showsKeys, setShowsKeys] = useState(false);
  const [connected, scheme] = [isConnected.use(), theme.use()];
  useKeys({ "?": () => setShowsKeys(true) });
  useLayoutEffect(() => void (document.title = title ? `${title} · retread` : "retread"), [title]);
  useLayoutEffect(() => void (document.documentElement.style.colorScheme = scheme), [scheme]);
  return (
    <header class="top">
      <div class="trail">
        <Link class="brand" to={HOME} title="All sessions">
          <Icon name="logo" /> <span>retread</span>
        </Link>
        {children}
        <h1 class="clipped" title={title}>
          {title ?? "Sessions"}
        </h1>
      </div>
      {!isExported && <SearchBox />}
      {!isExported && (
        <span class={`connection ${connected ? "" : "lost"}`}>{connected ? "Live" : "Disconnected"}</span>
      )}
      <IconButton icon="keys" label="Keys" shortcut="?" onClick={() => setShowsKeys(true)} />
      <IconButton icon="theme" label="Switch between light and dark" onClick={switchTheme} />
      {showsKeys && <KeysDialog onClose={() => setShowsKeys(false)} />}
    </header>
  );
}

/** In place of a run that has not come yet, or cannot be shown. The children are other ways on. */
export const Lost = ({ error, children }: { error: string | undefined; children?: ComponentChildren }) => (
  <>
    <TopBar title={error ? "Cannot be shown" : ""} />
    <main class="welcome">
      <Failure error={error} />
      {error && (
        <p class="ways">
          <Link to={HOME}>All sessions</Link> {children}
        </p>
      )}
    </main>
  </>
);
