// The types of ComfyUI's objects, of the server's JSON, and of the panels' state.

/** ComfyUI's own objects differ between versions. host/ handles those differences. */
// biome-ignore lint/suspicious/noExplicitAny: the host publishes no types for all its versions
export type Host = any;

export interface Widget {
  name: string;
  type: string;
  label?: string;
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
  pos: [number, number];
  size: [number, number];
  graph: Host;
  subgraph?: Host;
  properties: Record<string, unknown>;
  widgets?: Widget[];
  inputs: { name: string; link: unknown }[];
  outputs: { links: unknown[] | null }[];
  onConfigure?: (...saved: unknown[]) => void;
  onAdded?: (graph: Host) => void;
  serialize(): Host;
  addDOMWidget(name: string, type: string, element: HTMLElement, options: object): Widget;
  computeSize(): [number, number];
  setSize(size: [number, number]): void;
  getOutputNodes(slot: number): HostNode[] | null;
  disconnectInput(slot: number): void;
  setDirtyCanvas(foreground: boolean, background?: boolean): void;
}

/** One block of a node's report. See causal/text/report.py. */
export type Block =
  | { kind: "heading" | "paragraph" | "warning" | "code"; text: string }
  | { kind: "table"; header: string[]; rows: string[][] };

/** A picture in the history, and its size in pixels. */
export interface Picture {
  name: string;
  width: number;
  height: number;
}

/** A consequence, with each value that it can take and the request for that. */
export interface Switch {
  name: string;
  value: string | null;
  asks: [string, string][];
}

/** One stored result of one variation. See causal/history. */
export interface Take {
  id: string;
  number: number;
  caption: string;
  change: string;
  facts: string;
  verdict: string;
  summary: string;
  /** What is wrong in some part, and that part's left, top, right and bottom, from 0 to 1. */
  outlines?: [string, number, number, number, number][];
  attempt: number;
  depth: string;
  stem: string;
  starred: boolean;
  /** Identifies the variation in remake requests. It stays the same through remakes. */
  tag: string;
  requests: string;
  steps: Record<string, string>;
  switches: Switch[];
  before: Picture;
  after: Picture;
  mask: Picture;
  /** A heat map of what changed where nothing should. */
  stray?: Picture;
  /** If it has been brushed, its strokes and the take that they were painted on. */
  strokes?: Stroke[];
  unbrushed?: Take;
}

/** One drag of the brush. See causal/pictures/brush.py. */
export type Stroke = { takes: boolean; radius: number; points: number[][] };

export type ListedTake = { run: string; time: number } & Pick<
  Take,
  "id" | "number" | "caption" | "change" | "verdict" | "depth" | "attempt" | "starred" | "after"
>;
export type Listing = { takes: ListedTake[]; bytes: number; limit: number; damage: string };

/** The server's preview of a deletion, with the request that it answers. */
export interface Deletion {
  route: "clear" | "limit" | "erase";
  sent: object;
  takes: Record<string, number>;
  starred: number;
  token: string;
}

export type Prompt = Record<string, { class_type: string; inputs: Record<string, unknown> }>;

/** A prompt and its workflow, as they were sent to the server. */
export interface SubmittedPrompt {
  prompt: Prompt;
  workflow: Host;
}

/** A run in the history. See causal/history. */
export interface StoredRun extends SubmittedPrompt {
  id: string;
  path: string;
  time: number;
  report: Block[];
  takes: Take[];
  /** The digest of its first photograph. */
  mark?: string;
  damage: string;
}

/** A run that this page queued. */
export interface Run extends SubmittedPrompt {
  tab: object;
  /** Runs are counted as they start. */
  order: number;
  onEnd?: (failure: string) => void;
}

export interface Changes {
  /** Each with its value in the run. A seed that ComfyUI advanced has its `control`. */
  values: { node: HostNode; widget: Widget; value: unknown; control?: Widget }[];
  /** The titles of the nodes whose wires or mode differ. */
  rewired: string[];
}

/** What one node last showed, and the run that made it. */
export interface Outcome {
  kind: string;
  order: number;
  report: Block[];
  /** The run's id in the history. */
  stored?: string;
  /** A survey's table, as CSV. */
  table?: string;
  /** What was read and found in the first picture, and the rates that a table gives it. */
  seen?: {
    mark: string;
    read: string;
    boxes: Record<string, number[]>;
    /** Around each subject itself. */
    chosen?: Record<string, number[]>;
    places?: Record<string, number[]>;
    rates: Record<string, string>;
  };
  run?: Run;
  /** A running node's estimate of the work ahead. */
  forecast?: Block[];
  failed?: { run: Run; text: string };
}

export interface NodeStatus {
  outcome?: Outcome;
  /** What has changed since. */
  stale: string;
  /** Why the node failed, for as long as nothing has been changed. */
  failure: string;
  forecast?: Block[];
}

/** The results viewer's state. It is never saved, but it survives an undo. */
export interface ViewerState {
  /** The divider's position, in percent from the left. */
  split: number;
  /** The zoom, and the point that is in the middle. Null while the picture fits the viewport. */
  zoomState: (Point & { zoom: number }) | null;
  overlay: "" | "mask" | "stray";
  /** A take that stands in place of Before. */
  pinned: { picture: Picture; label: string } | null;
  /** What the brush paints. Empty while it is put down. */
  brush: "" | "take" | "keep";
  /** Its diameter in CSS pixels. */
  brushSize: number;
  /** What Save writes: a format, and then " captions" if they are to be kept. */
  format: string;
  isSaving: boolean;
  onlyStarred: boolean;
  /** The deletion that awaits confirmation. */
  deletion: Deletion | null;
  notice: string;
  /** The file that the notice is about, if it holds only while that is the photograph. */
  noticeOf?: string;
  followed?: Run;
}

/** The name of one of a diagram's texts. See causal/diagram_editor/document.py. */
export type TextName =
  | "graph"
  | "facts"
  | "change"
  | "scene"
  | "pattern"
  | "descendants"
  | "table"
  | "say"
  | "box"
  | "hold"
  | "omit"
  | "places"
  | "own";

/** The facts, boxes and places that the artist gave for one photograph. */
export type Correction = Texts;

export interface WiredFactor {
  name: string;
  values: string;
  rules: string;
  hidden: boolean;
  causes: number[];
}

export type Texts = Partial<Record<TextName, string>>;
export type Gesture = { kind: string } & Record<string, string>;

/** One of a factor's values. This and the types below are built by
 * causal/diagram_editor/view.py. */
export interface Value {
  name: string;
  /** The artist's own words for the prompt, or "". */
  words: string;
  /** The words that the prompt uses. */
  usual: string;
  negative: string;
  question: string;
}

/** A numeric factor's range, words and bin boundaries. */
export interface Scale {
  range: string;
  words: string;
  usual: string;
  min: number;
  max: number;
  step: number;
  cuts: string[];
}

/** A slider. `rule` is its key, and `percent` is null until it is set. */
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
  /** The value that the artist stated. */
  now: string | null;
  /** The value that a judge read. */
  read: string | null;
  /** The value that the change sets. */
  to: string | null;
  /** A "condition" only decides what follows, and an "idle" factor cannot follow in this
   * picture. */
  part: "" | "condition" | "idle";
  summary: string;
  /** Explains a rate that differs from the sliders. */
  why: string;
  values: Value[];
  scale: Scale | null;
  chances: Chance[];
}

export interface Problem {
  isDownload?: boolean;
  kind: "error" | "warning" | "note";
  text: string;
  box?: TextName | null;
  line?: number | null;
  column?: number | null;
  factor?: string | null;
}

/** What some consequences add to the instruction. See causal/diagram_editor/suggestions.py. */
export interface Suggestion {
  text: string;
  names: string[];
  percent: number;
  /** Facts about the photograph that it waits for. */
  needs: string;
  is_on: boolean;
}

/** All that the editor shows of a document. `factors` is null if the graph cannot be parsed. */
export interface View {
  factors: Factor[] | null;
  plan: { source: string; target: string; absent: string; instruction: string } | null;
  subjects?: string[];
  suggestions?: Suggestion[];
  /** Empty unless the graph was drafted from a sentence. */
  drafted_by?: "" | "library" | "planner";
  problems: Problem[];
}

export interface Library {
  scenes: { name: string; change: string; everyday: boolean }[];
  request: string;
  /** A warning for each of the artist's files that cannot be read. */
  skipped: string[];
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

/** The diagram editor's state. It is never saved, but it survives an undo. */
export interface EditorState {
  view: View;
  /** The visible factors. While the text has an error, the last valid ones stay. */
  factors: Factor[];
  /** Whether a large graph also shows its conditions, and what cannot follow in this picture. */
  showsAll: boolean;
  tab: "suggestions" | "diagram" | "where" | "text" | "scenes" | "chat";
  photo: { file: string; width: number; height: number } | null;
  /** Where a drag began and has got to. */
  dragged: Point[] | null;
  subject: string;
  /** The factor whose place is being dragged. Empty drags the box to edit within. */
  placing: string;
  selected: string | null;
  selectedLink: Link | null;
  /** An arrow that is being drawn: by a drag to `at`, or by choosing its other end. */
  drawing: { factor: string; arrow: Arrow; at?: Point } | null;
  /** A name that is being typed, with the gesture that it completes. */
  naming: { gesture: Gesture; at: Point; name: string } | null;
  /** Null while the diagram fits itself to the viewport. */
  camera: Camera | null;
  notice: Problem | null;
  /** What a renamed factor was first called, so that its inspector stays the same element. */
  firstNames: Map<string, string>;
  /** For each gesture that is waiting, those that have been applied since it was made. */
  waiting: Set<object[]>;
  library: Library | null;
}
