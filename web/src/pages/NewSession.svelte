<!-- Drop files, paste a kernel or pick an example; then fill in its launch. -->
<script lang="ts">
  import { tick } from 'svelte';
  import { answer, api, diagnosticsOf } from '../api/client';
  import { Connection } from '../api/connection.svelte';
  import { raw } from '../api/session';
  import { draft } from '../create/draft.svelte';
  import Examples from '../create/Examples.svelte';
  import LaunchForm from '../create/LaunchForm.svelte';
  import CompileProblem from '../editor/CompileProblem.svelte';
  import Editor from '../editor/Editor.svelte';
  import { attempt } from '../lib/notices.svelte';
  import { router } from '../lib/router.svelte';
  import Activity from '../ui/Activity.svelte';
  import Choice from '../ui/Choice.svelte';
  import Empty from '../ui/Empty.svelte';
  import FileButton from '../ui/FileButton.svelte';
  import Tabs from '../ui/Tabs.svelte';
  import Tool from '../ui/Tool.svelte';

  const TYPING_PAUSE_MS = 600;
  const connection = new Connection(undefined);
  let form: HTMLFormElement;
  let editor = $state<Editor>();
  let isRunning = $state(false);
  let isDragging = $state(false);

  $effect(() => {
    void [draft.request, draft.generation];
    const timer = setTimeout(() => draft.compile(), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  });

  async function add(files: File[]): Promise<void> {
    const exported = files.find(({ name }) => name.endsWith('.lanewise'));
    await attempt(async () =>
      exported ? router.go(`sessions/${(await answer(api.POST('/import', raw(exported)))).id}`) : draft.add(files),
    );
  }

  async function editAt(file: string, line: number): Promise<void> {
    if (!(file in draft.texts)) return;
    draft.shown = file;
    await tick();
    editor?.typeAt(line);
  }

  function ondrop(event: DragEvent): void {
    isDragging = false;
    if (!event.dataTransfer?.files.length) return;
    event.preventDefault();
    event.stopPropagation();
    void add([...event.dataTransfer.files]);
  }

  async function onsubmit(event: SubmitEvent): Promise<void> {
    event.preventDefault();
    if (isRunning || draft.isBlank) return;
    [isRunning, draft.problem] = [true, undefined];
    await router.stayingFor(draft.submit()).then(
      (id) => id && router.go(`sessions/${id}`),
      (error: Error) => (draft.problem = error),
    );
    isRunning = false;
  }
</script>

<svelte:window
  ondropcapture={ondrop}
  ondragover={(event) => (isDragging = event.dataTransfer?.types.includes('Files') ?? false) && event.preventDefault()}
  ondragleave={() => (isDragging = false)}
  onkeydown={({ key, ctrlKey, metaKey }) => key === 'Enter' && (ctrlKey || metaKey) && form.requestSubmit()}
/>

{#snippet remover(name: string)}
  <Tool small icon="close" label="Remove {name}" onclick={() => draft.remove(name)} />
{/snippet}

<div class="columns">
  <Examples />

  <section class={['fill source', { isDragging }]} aria-label="Source">
    <div class="bar">
      <Tabs
        label="Files"
        tabs={Object.keys(draft.texts).map((id) => ({ id, title: id }))}
        selected={draft.shown}
        onselect={(id) => (draft.shown = id)}
      />
      {#if draft.shown !== draft.launch.source}{@render remover(draft.shown)}{/if}
      {#each Object.keys(draft.arrays) as name (name)}<span class="chip">{name}{@render remover(name)}</span>{/each}
      <span class="grow"></span>
      <Choice
        label="Language"
        options={{ cu: 'CUDA', cl: 'OpenCL' }}
        bind:value={() => (draft.isOpenCl ? 'cl' : 'cu'), (extension) => draft.setLanguage(extension)}
      />
      <FileButton label="Add files" multiple onpick={add} />
    </div>
    {#key draft.shown}
      <Editor
        label="Source of {draft.shown}"
        text={draft.texts[draft.shown] ?? ''}
        isEditable
        bind:this={editor}
        diagnostics={diagnosticsOf(draft.problem, draft.shown)}
        onchange={(text) => (draft.texts[draft.shown] = text)}
      />
    {/key}
    {#if !draft.texts[draft.shown]}
      <div class="invitation">
        <Empty title="Paste a kernel, or drop files here">
          A .cu or .cl source with its headers, a launch file, .npy inputs, or an exported session. Host code can stay
          in.
        </Empty>
      </div>
    {/if}
    {#if draft.problem}<CompileProblem onpick={editAt} error={draft.problem} />{/if}
  </section>

  <form bind:this={form} aria-label="Launch" {onsubmit}>
    <div class="bar"><h2>Launch</h2></div>
    <div class="scroll stack">
      {#key draft.generation}<LaunchForm />{/key}
    </div>
    <div class="row foot">
      <div class="grow"><Activity {connection} /></div>
      <button class="button primary" title="Ctrl+Enter" disabled={isRunning || draft.isBlank}>Run and debug</button>
    </div>
  </form>
</div>

<style>
  .columns {
    display: grid;
    flex: 1;
    grid-template: minmax(0, 1fr) / 250px minmax(0, 1fr) clamp(400px, 30%, 500px);
    min-height: 0;
  }
  .source {
    position: relative;
  }
  .isDragging {
    outline: 2px dashed var(--accent);
    outline-offset: -6px;
  }
  .invitation {
    position: absolute;
    inset: 70px 40px 40px;
    display: flex;
    border: 1px dashed var(--border-strong);
    border-radius: 10px;
    pointer-events: none;
  }
  form {
    display: flex;
    flex-direction: column;
    border-left: 1px solid var(--border);
    background: var(--panel);
  }
  .stack {
    padding: 12px;
  }
  .stack > :global(*) {
    flex-shrink: 0;
  }
  .foot {
    padding: 10px 12px;
    border-top: 1px solid var(--border);
  }
  .foot .button {
    height: 30px;
    padding: 0 16px;
  }
</style>
