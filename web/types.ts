// The shapes that cross the page's borders: ComfyUI's objects, and the server's answers.

/** ComfyUI's own objects differ between versions. host/ is where those differences are met. */
// biome-ignore lint/suspicious/noExplicitAny: the host publishes no types for all its versions
export type Host = any;

export interface Widget {
  name: string;
  value: Host;
  hidden?: boolean;
  options: Host;
  serialize?: boolean;
  callback?: (value: Host) => void;
  computeSize?: () => [number, number];
}

export interface HostNode {
  id: string | number;
  type: string;
  comfyClass?: string;
  title: string;
  mode: number;
  size: [number, number];
  graph: Host;
  subgraph?: Host;
  properties: Record<string, unknown>;
  widgets?: Widget[];
  inputs: { name: string; link: unknown }[];
  outputs: { links: unknown[] | null }[];
  onConfigure?: (...saved: unknown[]) => void;
  addDOMWidget(name: string, type: string, element: HTMLElement, options: object): Widget;
  computeSize(): [number, number];
  setSize(size: [number, number]): void;
  getInputNode(slot: number): HostNode | null;
  getOutputNodes(slot: number): HostNode[] | null;
  disconnectInput(slot: number): void;
  setDirtyCanvas(foreground: boolean, background?: boolean): void;
}

/** causal/text/report.py */
export type Block =
  | { kind: "heading" | "paragraph" | "warning" | "code"; text: string }
  | { kind: "table"; header: string[]; rows: string[][] };

/** nodes/host/results.py */
export interface EditResult {
  number: number;
  caption: string;
  verdict: string;
  summary: string;
  attempts: number;
  depth: string;
  before: Record<string, string>;
  after: Record<string, string>;
  /** A heat map of what changed where nothing should. */
  stray?: Record<string, string>;
}

export type Prompt = Record<string, { class_type: string; inputs: Record<string, unknown> }>;

export interface Run {
  workflow: object;
  prompt: Prompt;
  isOver: boolean;
}

/** What one node last showed, and the run that made it. */
export interface Outcome {
  report: Block[];
  results: EditResult[];
  /** A survey's, as CSV. */
  table?: string;
  /** What was read and found in the first picture. */
  seen?: { read: string; boxes: Record<string, number[]> };
  run: Run;
  /** What a running node said of the work ahead. */
  forecast?: Block[];
  /** Why the node failed, until it runs again. */
  failure?: string;
}

export type Freshness = "fresh" | "waiting" | "stale";

/** causal/diagram_editor/document.py */
export type Box =
  "graph" | "facts" | "change" | "scene" | "pattern" | "descendants" | "table" | "say" | "box";

export interface WiredFactor {
  name: string;
  values: string;
  rules: string;
  hidden: boolean;
  causes: number[];
}

export type Texts = Partial<Record<Box, string>>;
export type Gesture = { kind: string } & Record<string, string>;

/** causal/diagram_editor/view.py */
export interface Value {
  name: string;
  words: string;
  usual: string;
  negative: string;
  question: string;
}

export interface Scale {
  range: string;
  words: string;
  usual: string;
  min: number;
  max: number;
  step: number;
}

export interface Chance {
  rule: string;
  value: string;
  verb: string;
  situation: string;
  percent: number | null;
}

export interface Factor {
  name: string;
  hidden: boolean;
  causes: string[];
  partners: string[];
  role: "set" | "follows" | "stays" | null;
  now: string | null;
  read: string | null;
  to: string | null;
  part: "" | "condition" | "idle";
  summary: string;
  values: Value[];
  scale: Scale | null;
  chances: Chance[];
}

export interface Problem {
  kind: "error" | "warning" | "note";
  text: string;
  box?: Box | null;
  line?: number | null;
  column?: number | null;
  factor?: string | null;
}

export interface View {
  factors: Factor[] | null;
  plan: { source: string; target: string; absent: string; instruction: string } | null;
  subjects?: string[];
  problems: Problem[];
}

export interface Library {
  scenes: { name: string; change: string; everyday: boolean }[];
  request: string;
}

export type Arrow = "->" | "<->";
export type Link = { factor: string; arrow: Arrow; other: string };
export type Point = { x: number; y: number };
export type Rect = Point & { width: number; height: number };
export type Camera = Point & { scale: number };

export interface Layout {
  boxes: Map<string, Rect>;
  links: (Link & { path: string })[];
  bounds: Rect;
}

/** What the artist is looking at and doing. It is never saved, but it outlives an undo. */
export interface BoardState {
  view: View;
  /** Those on show. The last that could be read stay while the text has a mistake. */
  factors: Factor[];
  /** Whether a large graph also shows its conditions, and what cannot follow in this picture. */
  showsAll: boolean;
  tab: "diagram" | "where" | "text" | "scenes" | "chat";
  photo: { file: string; width: number; height: number } | null;
  /** Two corners of a box that is being dragged, and whom it is around. */
  dragged: Point[] | null;
  subject: string;
  selected: string | null;
  selectedLink: Link | null;
  /** An arrow that is being drawn: by a drag to `at`, or by choosing its other end. */
  drawing: { factor: string; arrow: Arrow; at?: Point } | null;
  /** A name that is being typed, with the gesture that it completes. */
  naming: { gesture: Gesture; at: Point; name: string } | null;
  /** Null while the diagram fits itself to the room. */
  camera: Camera | null;
  notice: Problem | null;
  library: Library | null;
}
