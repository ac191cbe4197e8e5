<!-- The first place where two threads or two runs differ, with a way to each side. -->
<script lang="ts">
  import type { Parting, Stop } from '../../api/types';
  import { capitalised } from '../../lib/words';
  import Prose from '../../ui/Prose.svelte';
  import { useSession } from '../session.svelte';

  const { parting, otherSession }: { parting: Parting; otherSession?: number } = $props();
  const session = useSession();
</script>

{#snippet go(stop: Stop, text: string)}
  <button class="button" onclick={() => session.cursor.focus({ moment: stop.moment })}>{text}</button>
{/snippet}

<p><Prose text={capitalised(parting.message)} /></p>
<div class="row">
  {#if parting.decided_at}{@render go(parting.decided_at, `Decided on line ${parting.decided_at.line}`)}{/if}
  {@render go(parting.own.stop, `Line ${parting.own.stop.line}, ${session.who(parting.own.stop.thread)}`)}
  {#if otherSession}
    <a class="button" href="sessions/{otherSession}?at={parting.other.stop.moment}">
      Line {parting.other.stop.line} in #{otherSession}
    </a>
  {:else}
    {@render go(parting.other.stop, `Line ${parting.other.stop.line}, ${session.who(parting.other.stop.thread)}`)}
  {/if}
</div>

<style>
  div {
    flex-wrap: wrap;
    gap: 6px;
  }
</style>
