<!-- The places of the open finding, such as the two accesses of a race. -->
<script lang="ts">
  import { isAt } from '../findings';
  import { useSession } from '../session.svelte';
  import Side from './Side.svelte';
  import type { View } from '../views';

  const { view }: { view: View } = $props();
  const session = useSession();
  const finding = $derived(
    [session.info.findings[session.finding], ...session.info.findings].find(
      (finding) => finding && finding.places.length > 1,
    ),
  );
</script>

<div>
  {#each finding?.places.slice(0, 4) ?? [] as place (place.moment)}<Side
      {place}
      isCurrent={isAt(place, view.stop)}
    />{/each}
</div>

<style>
  div {
    display: flex;
    gap: 10px;
    min-height: 0;
    padding: 10px 12px;
  }
</style>
