<!-- The matrices that the cursor's warp holds: wmma fragments, and what the nearest product took and gave. -->
<script lang="ts">
  import type { MatrixElement } from '../../api/types';
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import Tool from '../../ui/Tool.svelte';
  import DockTools from '../DockTools.svelte';
  import { askOrigin } from '../origin/question';
  import { useSession } from '../session.svelte';
  import type { View } from '../views';
  import MatrixTable from './MatrixTable.svelte';

  const { view }: { view: View } = $props();
  const session = useSession();
  const moment = $derived(view.stop.moment);
  const frame = $derived(view.frame);
  /** Another product than the nearest, until the cursor moves. */
  let chosen = $state.raw<{ moment: string; product: number }>();
  const product = $derived(chosen?.moment === moment ? chosen.product : undefined);
  const name = $derived(router.get('matrix'));

  const found = resource(async () => {
    const request = { moment, frame, product };
    const wanted = name;
    const usual = await session.api.matrices(request);
    // The one that was chosen may not exist at this stop.
    const isOther = wanted && wanted !== usual.matrix?.name && usual.names.includes(wanted);
    return isOther ? session.api.matrices({ ...request, name: wanted }) : usual;
  });

  function explain({ step, expression, thread }: MatrixElement): void {
    if (step) session.origin = { ask: () => session.api.origin({ moment: step }), jumps: false };
    else if (expression) askOrigin(session, expression, { thread });
  }
</script>

<DockTools>
  {#if found.value?.product}
    {const { number, count, line, moment: place } = $derived(found.value.product)}
    {const choose = (product: number): void => void (chosen = { moment, product })}
    <Tool small icon="left" label="Previous product" disabled={number === 1} onclick={() => choose(number - 1)} />
    <span class="muted">Product {number} of {count},</span>
    <button class="link" onclick={() => session.cursor.focus({ moment: place })}>line {line}</button>
    <Tool small icon="right" label="Next product" disabled={number === count} onclick={() => choose(number + 1)} />
  {/if}
</DockTools>

<div class="across">
  <Await of={found} lingers>
    {#snippet children({ names, matrix })}
      {#if matrix}
        <ul aria-label="Matrices">
          {#each names as name (name)}
            <li>
              <button
                class="item mono"
                aria-current={name === matrix.name}
                onclick={() => router.set({ matrix: name })}
              >
                {name}
              </button>
            </li>
          {/each}
        </ul>
        <div class="fill"><MatrixTable {...matrix} onpick={explain} /></div>
      {:else}
        <Empty title="No matrix yet">Step on to a line that has a fragment, or that multiplies matrices.</Empty>
      {/if}
    {/snippet}
  </Await>
</div>

<style>
  .across {
    display: flex;
    min-height: 0;
  }
  ul {
    flex: none;
    width: 140px;
    border-right: 1px solid var(--border);
    overflow-y: auto;
  }
</style>
