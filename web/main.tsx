import { render } from "preact";
import { App } from "./app.tsx";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/timeline.css";
import "./styles/step.css";
import "./styles/code.css";
import "./styles/run.css";

render(<App />, document.body);
