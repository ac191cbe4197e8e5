<!-- One tensor at the cursor, as a table or a heat map. -->
<script lang="ts">
  import { resource } from '../../lib/resource.svelte';
  import { router } from '../../lib/router.svelte';
  import { volume } from '../../lib/shape';
  import { capitalised, counted, grouped } from '../../lib/words';
  import Await from '../../ui/Await.svelte';
  import Empty from '../../ui/Empty.svelte';
  import { isNonFinite } from '../lanes/values';
  import HeatMap from '../memory/HeatMap.svelte';
  import { askOrigin } from '../origin/question';
  import { useSession } from '../session.svelte';
  import { elementName, pictureOf, tensorOf, type Tensor } from './tensor';
  import TensorTable from './TensorTable.svelte';

  const { expression, moment, frame }: { expression: string; moment: string; frame: number } = $props();
  const session = useSession();
  const MAX_ELEMENTS = 65_536;
  let picked = $state<number>();

  const columns = resource(async () => {
    const expressions = [expression, `masked(${expression})`];
    const threads = [session.cursor.view?.stop.thread ?? 0];
    return (await session.api.evaluate({ moment, frame, expressions, threads, max_scalars: MAX_ELEMENTS })).columns;
  });

  function summaryOf({ shape, values, masked }: Tensor): string {
    const count = (isCounted: (value: unknown) => boolean): number =>
      values.filter((value, index) => !masked[index] && isCounted(value)).length;
    const counts = {
      masked: masked.filter(Boolean).length,
      NaN: count((value) => value === 'nan'),
      infinite: count((value) => isNonFinite(value) && value !== 'nan'),
      true: count((value) => value === true),
    };
    const isCut = values.length < volume(shape);
    return [
      `${isCut ? `The first ${grouped(values.length)} of ` : ''}${counted(volume(shape), 'element')}`,
      ...Object.entries(counts).flatMap(([kind, number]) => (number ? `${grouped(number)} ${kind}` : [])),
    ].join(', ');
  }

  function pick(tensor: Tensor, index: number): void {
    picked = index;
    askOrigin(session, elementName(tensor, index));
  }
</script>

<div class="fill tensor">
  <Await of={columns} lingers>
    {#snippet children([column, mask])}
      {#if column && Array.isArray(column.values[0])}
        {const tensor = $derived(tensorOf(column, mask))}
        <div class="bar muted">
          <span class="clip grow">{summaryOf(tensor)}. Click one to see where it came from.</span>
        </div>
        {#if router.get('picture') === 'heat'}
          <HeatMap
            name={expression}
            picture={pictureOf(tensor)}
            {picked}
            nameOf={(index) => elementName(tensor, index)}
            onpick={(index) => pick(tensor, index)}
          />
        {:else}
          <TensorTable {tensor} {picked} onpick={(index) => pick(tensor, index)} />
        {/if}
      {:else}
        <Empty title={capitalised(column?.texts[0] ?? 'no value')} />
      {/if}
    {/snippet}
  </Await>
</div>

<style>
  .tensor {
    margin-left: 200px;
  }
  .bar {
    height: 28px;
    font-size: 11.5px;
  }
</style>
