<!-- The program's files: marked up at the cursor, or open for an edit that runs as a fork. -->
<script lang="ts">
  import { EditorView } from '@codemirror/view';
  import { onDestroy, tick, untrack } from 'svelte';
  import { diagnosticsOf } from '../../api/client';
  import CompileProblem from '../../editor/CompileProblem.svelte';
  import Editor from '../../editor/Editor.svelte';
  import { tell } from '../../lib/notices.svelte';
  import { resource } from '../../lib/resource.svelte';
  import { steady } from '../../lib/steady';
  import { baseName } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { useSession } from '../session.svelte';
  import { editOf } from './edit.svelte';
  import { valuesOnHover } from './hover';
  import { debuggerMarks, setMarks, type Marks, type Remark } from './marks';
  import './marks.css';
  import { remarksFor } from './remarks';
  import SourceBar from './SourceBar.svelte';

  const session = useSession();
  const { cursor } = session;
  const { files } = session.info;
  const edit = editOf(session.api.id);
  let name = $state(Object.keys(edit.files)[0] ?? session.info.file);
  let pane = $state<Editor>();
  let editor = $state.raw<EditorView>();

  const file = $derived(files.find((file) => file.name === name));
  const loading = resource(() => session.load(name));
  const lines = $derived(session.linesOf(name));
  const isEditing = $derived(edit.isOpen);
  const hits = $derived(
    new Map(session.hits.find((counts) => counts.file === name)?.lines.map((counts) => [counts.line, counts])),
  );
  const extensions = $derived([
    debuggerMarks({
      toggleBreakpoint: (line) => session.toggleBreakpoint(name, line),
      editBreakpoint: (line) => session.editBreakpoint(name, line),
      goTo: (line) => cursor.goToLine(name, line),
    }),
    valuesOnHover(session, name),
    EditorView.updateListener.of(({ selectionSet, state }) => {
      if (selectionSet) session.caret = { file: name, line: state.doc.lineAt(state.selection.main.head).number };
    }),
  ]);

  const place = $derived(cursor.view && `${cursor.view.stop.moment} ${cursor.view.frame}`);
  $effect.pre(() => {
    if (place) untrack(() => !isEditing && (name = cursor.view?.file ?? name));
  });

  // Keys act on the caret, which must never be in a file that is out of sight.
  $effect.pre(() => {
    if (session.caret && session.caret.file !== name) session.caret = undefined;
  });

  const breakpoints = $derived(session.breakpoints.filter((breakpoint) => breakpoint.file === name));
  const steadyCurrent = steady<Marks['current']>();
  const steadyRemarks = steady<Remark[]>();
  const current = $derived(
    steadyCurrent(cursor.view?.file === name ? { line: cursor.view.line, isCaller: cursor.view.frame > 0 } : undefined),
  );
  const remarks = $derived(steadyRemarks(remarksFor(session, name)));
  $effect(() => {
    // Any move closes the hover card, even one that changes no mark.
    void place;
    if (!isEditing)
      editor?.dispatch({
        effects: setMarks.of({ current, hits, breakpoints, remarks, canMark: session.info.can_mark }),
      });
  });

  $effect(() => {
    const view = place ? untrack(() => cursor.view) : undefined;
    if (!editor || view?.file !== name || untrack(() => isEditing) || view.line > editor.state.doc.lines) return;
    const { from } = editor.state.doc.line(view.line);
    const { top } = editor.lineBlockAt(from);
    const { scrollTop, clientHeight } = editor.scrollDOM;
    const margin = untrack(() => session.caret) ? 0 : 80;
    const isNear = top > scrollTop - 20 && top < scrollTop + clientHeight - margin;
    session.caret = { file: name, line: view.line };
    editor.dispatch({
      selection: editor.hasFocus ? { anchor: from } : undefined,
      effects: EditorView.scrollIntoView(from, { y: isNear ? 'nearest' : 'center', yMargin: 44 }),
    });
  });

  async function editAt(path: string, line?: number): Promise<void> {
    edit.open(session.info);
    if (files.some((file) => file.name === path)) name = path;
    else if (baseName(path) !== baseName(name))
      name = files.find((file) => baseName(file.name) === baseName(path))?.name ?? name;
    await tick();
    if (line) pane?.typeAt(line);
    else editor?.focus();
  }

  onDestroy(() => {
    if (edit.isChanged) tell(`Your edit stays in session #${session.api.id} until you run or discard it`);
    else edit.close();
  });
</script>

<section class="fill" aria-label="Source">
  <SourceBar
    bind:name
    {edit}
    onedit={() => editAt(name, session.caret?.file === name ? session.caret.line : undefined)}
  />
  {#if file && lines.length}
    {#key name}
      <Editor
        label="Source of {name}"
        text={edit.files[name] ?? lines.join('\n')}
        isPython={session.isPython}
        isEditable={isEditing && file.is_user}
        extensions={isEditing ? undefined : extensions}
        diagnostics={diagnosticsOf(edit.problem, name)}
        onchange={(text) => isEditing && edit.set(name, text, lines.join('\n'))}
        bind:this={pane}
        bind:view={editor}
      />
    {/key}
  {:else}
    <Await of={loading}>
      <Empty title="The text of {baseName(name)} was not kept">Stepping and values still work.</Empty>
    </Await>
  {/if}
  {#if edit.problem}<CompileProblem onpick={editAt} error={edit.problem} />{/if}
</section>
