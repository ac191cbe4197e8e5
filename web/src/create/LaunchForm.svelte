<!-- The kernel, the device, the shape, and arguments from the kernel's own signature. -->
<script lang="ts">
  import { devicesFor } from '../api/devices';
  import { resource } from '../lib/resource.svelte';
  import Argument from './Argument.svelte';
  import Box from './Box.svelte';
  import { draft } from './draft.svelte';
  import { listOf } from './typed';

  const devices = resource(() => devicesFor(draft.isOpenCl));
  const { launch, kernel, compiled, isOpenCl } = $derived(draft);
  const shapes = $derived(
    isOpenCl
      ? [
          ['global', 'Global size', '256'],
          ['local', 'Local size', '64'],
          ['offset', 'Offset', '0'],
        ]
      : [
          ['grid', 'Grid', '4'],
          ['block', 'Block', '64'],
          ['shared_bytes', 'Shared bytes', '0'],
        ],
  );
</script>

<div class="row">
  <label class="field grow">
    Kernel
    <select
      class="mono"
      disabled={!compiled?.kernels.length}
      value={kernel?.symbol ?? ''}
      onchange={(event) => (launch.kernel = event.currentTarget.value)}
    >
      <option value="" hidden>{launch.kernel ?? ''}</option>
      {#each compiled?.kernels ?? [] as { symbol, name } (symbol)}<option value={symbol}>{name}</option>{/each}
    </select>
  </label>
  <label class="field grow">
    Device
    <select bind:value={draft.device}>
      <option value="">Automatic</option>
      {#each devices.value ?? [] as { id, name, jobs } (id)}
        <option value={id}>{name}{jobs ? ' (busy)' : ''}</option>
      {/each}
    </select>
  </label>
</div>
<div class="row">
  {#each shapes as [key = '', label = '', placeholder] (key)}
    <Box
      {label}
      {placeholder}
      value={launch[key]}
      read={key === 'shared_bytes' ? undefined : listOf}
      onchange={(value) => (launch[key] = value)}
    />
  {/each}
</div>
<div class="row">
  <Box
    label="Compiler options"
    placeholder="-DTILE=16"
    value={launch.options?.join(' ')}
    read={(text) => text.match(/\S+/g) ?? []}
    onchange={(options) => (launch.options = options as string[])}
  />
</div>

<h2>Arguments</h2>
{#if kernel}
  {#each kernel.parameters as field (`${field.type} ${field.name}`)}
    <Argument
      {field}
      path={field.name}
      value={launch.args[field.name] ?? field.example}
      arrays={Object.keys(draft.arrays)}
      onchange={(value) => (launch.args[field.name] = value)}
    />
  {:else}
    <p class="muted">This kernel takes none.</p>
  {/each}
{:else if compiled}
  <p class="warning">
    {compiled.kernels.length
      ? 'Choose a kernel.'
      : 'This source has no kernel. A template needs an explicit instantiation.'}
  </p>
{:else}
  <p class="muted">Once the source compiles, a form for its kernel’s parameters appears here.</p>
{/if}

<style>
  h2 {
    margin-top: 4px;
    padding-top: 12px;
    border-top: 1px solid var(--border);
  }
</style>
