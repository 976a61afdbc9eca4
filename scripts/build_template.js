// Runs inside ComfyUI's editor: builds one of template_specs.py's templates, returns its JSON.
async ({ nodes, groups }) => {
  const GAP = 20;
  const BADGE = 30; // The editor draws the pack's name above each node.
  const TITLE = LiteGraph.NODE_TITLE_HEIGHT;
  const MUTED = 2;
  app.graph.clear();

  const made = {};
  for (const [name, { kind, title, muted, models }] of Object.entries(nodes)) {
    made[name] = LiteGraph.createNode(kind, title || undefined);
    app.graph.add(made[name]);
    if (muted) made[name].mode = MUTED;
    if (models.length) made[name].properties.models = models;
    if (made[name].properties.causal_history) made[name].properties.causal_history = "template";
    if (kind === "MarkdownNote") made[name].properties.causal_note = true;
  }
  for (const [name, { inputs }] of Object.entries(nodes)) {
    const node = made[name];
    // A seed that changed on every run would repeat the inversion on every run.
    const values = { control_after_generate: "fixed", ...inputs };
    for (const widget of node.widgets ?? []) {
      if (widget.name in values && !Array.isArray(values[widget.name])) {
        widget.value = values[widget.name];
      }
    }
    for (const [input, value] of Object.entries(inputs)) {
      const found = Array.isArray(value)
        ? made[value[0]].connect(value[1], node, node.findInputSlot(input))
        : node.widgets.some((widget) => widget.name === input);
      if (!found) throw new Error(`${name} does not take ${input}`);
    }
  }

  let [left, top, bottom] = [0, 0, 0];
  for (const { title, columns, starts_a_row, is_folded } of groups) {
    if (starts_a_row) [left, top] = [0, bottom + 4 * GAP];
    let x = left + (title ? GAP : 0);
    for (const [width, names] of columns) {
      let y = top + (title ? 60 : 0);
      for (const name of names) {
        const least = made[name].computeSize();
        made[name].setSize([width, Math.max(nodes[name].height, least[1])]);
        made[name].pos = [x, y + TITLE];
        y += TITLE + made[name].size[1] + (title ? BADGE : 2 * BADGE);
      }
      bottom = Math.max(bottom, y);
      x += width + GAP;
    }
    if (is_folded) {
      const inside = columns.flatMap(([, names]) => names.map((name) => made[name]));
      const { node, subgraph } = app.graph.convertToSubgraph(new Set(inside));
      node.title = subgraph.name = title;
      node.pos = [left + GAP, top + 60 + TITLE];
      node.setSize([340, node.computeSize()[1]]);
    } else if (title) {
      const group = new LiteGraph.LGraphGroup(title);
      app.graph.add(group);
      group.pos = [left, top];
      group.size = [x - left, bottom - top];
      group.color = title === "Change these" ? "#b58b2a" : "#3f789e";
    }
    left = x + GAP;
  }

  const workflow = app.graph.serialize();
  workflow.id = "00000000-0000-0000-0000-000000000000";
  workflow.extra = { ds: { scale: 0.85, offset: [84, 130] }, causal_template: true };
  // Early Nodes 2.0 spreads out a workflow with any other mark, which takes a one-screen one off it.
  if (!groups[0].title) workflow.extra.workflowRendererVersion = "Vue-corrected";
  return JSON.stringify(workflow); // Here, so that undefined is dropped and does not become null.
};
