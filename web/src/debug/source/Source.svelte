<!-- The program's files: marked up at the cursor, or open for an edit that runs as a fork. -->
<script lang="ts">
  import { EditorView } from '@codemirror/view';
  import { untrack } from 'svelte';
  import { ApiError } from '../../api/client';
  import CompileProblem from '../../editor/CompileProblem.svelte';
  import Editor from '../../editor/Editor.svelte';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { baseName } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Icon from '../../ui/Icon.svelte';
  import Tabs from '../../ui/Tabs.svelte';
  import { useSession } from '../session.svelte';
  import { valuesOnHover } from './hover';
  import { debuggerMarks, setMarks } from './marks';
  import './marks.css';
  import { remarksFor } from './remarks';

  const session = useSession();
  const { cursor } = session;
  const { files } = session.info;
  let name = $state(session.info.file);
  let editor = $state.raw<EditorView>();
  /** The changed files, while editing. */
  let edits = $state<Record<string, string>>();
  let problem = $state.raw<Error>();
  let isRunning = $state(false);

  const file = $derived(files.find((own) => own.name === name));
  const loading = resource(() => session.load(name));
  const lines = $derived(session.linesOf(name));
  const isEditing = $derived(edits !== undefined);
  const isChanged = $derived(Object.keys(edits ?? {}).length > 0);
  const tabs = $derived(
    files
      .filter((own) => own.is_user || own.name === name)
      .map((own) => ({ id: own.name, title: baseName(own.name) + (edits?.[own.name] === undefined ? '' : ' •') })),
  );
  const headers = files.filter((own) => !own.is_user);
  const diagnostics = $derived(
    problem instanceof ApiError ? problem.diagnostics.filter((own) => baseName(own.file) === baseName(name)) : [],
  );
  const hits = $derived(new Map(session.hits.find((own) => own.file === name)?.lines.map((own) => [own.line, own])));
  const extensions = $derived([
    debuggerMarks({
      toggleBreakpoint: (line) => session.toggleBreakpoint(name, line),
      editBreakpoint: (line) => (session.modal = { kind: 'breakpoint', file: name, line }),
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

  $effect(() => {
    const view = cursor.view;
    const current = view?.file === name ? { line: view.line, isCaller: view.frame > 0 } : undefined;
    const breakpoints = session.breakpoints.filter((own) => own.file === name);
    if (!isEditing)
      editor?.dispatch({ effects: setMarks.of({ current, hits, breakpoints, remarks: remarksFor(session, name) }) });
  });

  $effect(() => {
    const view = place ? untrack(() => cursor.view) : undefined;
    if (!editor || view?.file !== name || untrack(() => isEditing) || view.line > editor.state.doc.lines) return;
    const { from } = editor.state.doc.line(view.line);
    const [{ top }, { scrollTop, clientHeight }] = [editor.lineBlockAt(from), editor.scrollDOM];
    const margin = untrack(() => session.caret) ? 0 : 80;
    const isNear = top > scrollTop - 20 && top < scrollTop + clientHeight - margin;
    session.caret = { file: name, line: view.line };
    editor.dispatch({
      selection: editor.hasFocus ? { anchor: from } : undefined,
      effects: EditorView.scrollIntoView(from, { y: isNear ? 'nearest' : 'center', yMargin: 44 }),
    });
  });

  function startEditing(): void {
    edits = {};
    const { file, line = 1 } = session.caret ?? {};
    if (editor && file === name) editor.dispatch({ selection: { anchor: editor.state.doc.line(line).to } });
    editor?.focus();
  }

  function edit(text: string): void {
    if (!edits) return;
    if (text === lines.join('\n')) Reflect.deleteProperty(edits, name);
    else edits[name] = text;
  }

  async function run(): Promise<void> {
    if (!edits || isRunning) return;
    [isRunning, problem] = [true, undefined];
    try {
      router.go(`sessions/${(await session.api.fork({ files: edits })).id}?tab=compare`);
    } catch (error) {
      problem = error as Error;
    }
    isRunning = false;
  }
</script>

<svelte:window
  onkeydown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && run()}
  onbeforeunload={(event) => isChanged && event.preventDefault()}
/>

<section class="fill" aria-label="Source">
  <div class="bar">
    <Tabs label="Files" {tabs} selected={name} onselect={(id) => (name = id)} />
    <span class="grow"></span>
    {#if isEditing}
      <button class="tool" onclick={() => ([edits, problem] = [undefined, undefined])}>
        {isChanged ? 'Discard' : 'Stop editing'}
      </button>
      <button class="button primary" disabled={isRunning} onclick={run}>
        Run as a fork <span class="keys">Ctrl+Enter</span>
      </button>
    {:else}
      {#if headers.length}
        <select
          aria-label="Open a toolchain header"
          onchange={({ currentTarget }) => ([name, currentTarget.value] = [currentTarget.value, ''])}
        >
          <option value="" hidden>Headers</option>
          {#each headers as header (header.name)}<option value={header.name}>{baseName(header.name)}</option>{/each}
        </select>
      {/if}
      {#if session.info.can_edit && file?.is_user}
        <button class="tool" aria-keyshortcuts="e" title="Edit and run again (E)" onclick={startEditing}>
          <Icon name="edit" size={13} />Edit
        </button>
      {/if}
    {/if}
  </div>
  {#if file && lines.length}
    {#key name}
      <Editor
        label="Source of {name}"
        text={edits?.[name] ?? lines.join('\n')}
        isEditable={isEditing && file.is_user}
        extensions={isEditing ? undefined : extensions}
        {diagnostics}
        onchange={edit}
        bind:view={editor}
      />
    {/key}
  {:else}
    <Await of={loading}>
      <Empty title="The text of {baseName(name)} was not kept">Stepping and values still work.</Empty>
    </Await>
  {/if}
  {#if problem}<CompileProblem error={problem} />{/if}
</section>

<style>
  .bar {
    height: 31px;
  }
  .button,
  .tool,
  select {
    height: 24px;
  }
  select {
    width: 80px;
    border-color: transparent;
    color: var(--muted);
  }
  .keys {
    font-size: 11px;
    font-weight: 400;
  }
</style>
