<!-- The kernel, the device, the shape, and arguments from the kernel's own signature. It hides nothing that is sent. -->
<script lang="ts">
  import { devicesFor } from '../api/devices';
  import { resource } from '../lib/resource.svelte';
  import { capitalised } from '../lib/words';
  import Prose from '../ui/Prose.svelte';
  import Box from './Box.svelte';
  import Fields from './Fields.svelte';
  import type { LaunchDraft } from './launch.svelte';
  import { isTable, lineOf, listOf, wordsOf } from './typed';

  const { draft, dataFiles }: { draft: LaunchDraft; dataFiles: string[] } = $props();
  const TYPING_PAUSE_MS = 600;
  const SHAPE_BOXES = [
    { key: 'grid', label: 'Grid', isOpenCl: false },
    { key: 'block', label: 'Block', isOpenCl: false },
    { key: 'shared_bytes', label: 'Shared bytes', isOpenCl: false, placeholder: '0' },
    { key: 'global', label: 'Global size', isOpenCl: true },
    { key: 'local', label: 'Local size', isOpenCl: true, placeholder: 'automatic' },
    { key: 'offset', label: 'Offset', isOpenCl: true, placeholder: '0' },
  ];
  const devices = resource(() => devicesFor(draft.isOpenCl));
  const { launch, kernel, compiled, args } = $derived(draft);
  // A launch file may give its shape in either language's words.
  const isByItems = $derived('global' in launch || (draft.isOpenCl && !('grid' in launch)));

  $effect(() => {
    void [draft.request, draft.generation];
    const timer = setTimeout(() => draft.compile(), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  });

  function choose(symbol: string): void {
    const chosen = compiled?.kernels.find((signature) => signature.symbol === symbol);
    launch.kernel = chosen && draft.nameFor(chosen);
  }
</script>

<div class="row">
  <label class="field grow">
    Kernel
    <select
      class="mono"
      disabled={!compiled?.kernels.length}
      value={kernel?.symbol ?? ''}
      onchange={(event) => choose(event.currentTarget.value)}
    >
      <option value="" hidden>{launch.kernel ?? ''}</option>
      {#each compiled?.kernels ?? [] as signature (signature.symbol)}
        <option value={signature.symbol}>
          {draft.nameFor(signature) === signature.name ? signature.name : signature.declaration}
        </option>
      {/each}
    </select>
  </label>
  <label class="field grow">
    Device
    <select value={draft.device} onchange={(event) => (draft.device = event.currentTarget.value)}>
      <option value="">Automatic</option>
      {#each devices.value ?? [] as { id, name, jobs } (id)}
        <option value={id}>{name}{jobs ? ' (busy)' : ''}</option>
      {/each}
    </select>
  </label>
</div>
{#key draft.generation}
  <div class="row">
    {#each SHAPE_BOXES.filter(({ key, isOpenCl }) => isOpenCl === isByItems || key in launch) as box (box.key)}
      <Box
        label={box.label}
        placeholder={box.placeholder}
        value={launch[box.key]}
        read={box.key === 'shared_bytes' ? undefined : listOf}
        onchange={(value) => (launch[box.key] = value)}
      />
    {/each}
  </div>
  <div class="row options">
    <Box
      label="Compiler options"
      placeholder="-DTILE=16"
      value={lineOf(launch.options ?? [])}
      read={wordsOf}
      onchange={(options) => (launch.options = options as string[])}
    />
    <Box label="Fuel" placeholder="default" value={launch.fuel} onchange={(fuel) => (launch.fuel = fuel)} />
  </div>
  {#if 'variables' in launch}
    <div class="row">
      <Box label="Variables" value={launch.variables} onchange={(variables) => (launch.variables = variables)} />
    </div>
  {/if}

  <h2>Arguments</h2>
  {#if !isTable(args)}
    <div class="row">
      <Box label="In order" value={JSON.stringify(args)} onchange={(list) => (launch.args = list)} />
    </div>
  {:else if kernel}
    <Fields fields={kernel.parameters} table={args} {dataFiles} onchange={(table) => (launch.args = table)} />
    {#if !kernel.parameters.length}<p class="muted">This kernel takes none.</p>{/if}
  {:else if compiled}
    <p class="warning"><Prose text={capitalised(compiled.refusal ?? 'Choose a kernel.')} /></p>
  {:else}
    <p class="muted">Once the source compiles, a form for its kernel’s parameters appears here.</p>
  {/if}
{/key}

<style>
  h2 {
    margin-top: 4px;
    padding-top: 12px;
    border-top: 1px solid var(--border);
  }
  .options > :global(:first-child) {
    flex-grow: 3;
  }
</style>
