import { render } from "preact";
import { App } from "./app.tsx";
import "./styles/base.css";
import "./styles/frame.css";
import "./styles/timeline.css";
import "./styles/step.css";

render(<App />, document.body);
