<!-- The frame of every page but the debugger. -->
<script lang="ts">
  import type { Snippet } from 'svelte';
  import { answer, api } from '../api/client';
  import { identity, isMember } from '../api/identity.svelte';
  import { attempt } from '../lib/notices.svelte';
  import { router } from '../lib/router.svelte';
  import Logo from '../ui/Logo.svelte';
  import ThemeSwitch from '../ui/ThemeSwitch.svelte';

  const { title, isWide = false, children }: { title: string; isWide?: boolean; children: Snippet } = $props();
  const { person } = $derived(identity);
  const places = $derived([
    ['', 'Sessions'],
    ...(isMember() ? [['new', 'New session']] : []),
    ['people', person?.role === 'administrator' ? 'People' : 'Tokens'],
    ['api', 'API'],
  ]);
  const signOut = (): Promise<void> =>
    attempt(() => answer(api.POST('/sign-out')).then(() => location.assign(document.baseURI)));
</script>

<svelte:head><title>{title} · lanewise</title></svelte:head>

<div class="page">
  <header class="bar">
    <Logo />
    <nav class="row grow" aria-label="Pages">
      {#each person ? places : [] as [path, text] (path)}<a
          class="tool"
          href="./{path}"
          aria-current={router.path === path ? 'page' : undefined}
        >
          {text}
        </a>{/each}
    </nav>
    {#if person}<span>{person.name}</span><button class="tool" onclick={signOut}>Sign out</button>{/if}
    <ThemeSwitch />
  </header>
  <main class={['fill', { narrow: !isWide }]}>{@render children()}</main>
</div>

<style>
  .page {
    display: flex;
    flex-direction: column;
    height: 100vh;
  }
  header {
    height: 42px;
    background: var(--panel);
  }
  nav {
    gap: 2px;
    margin-left: 14px;
  }
  nav a {
    padding: 0 10px;
    font-weight: 500;
  }
  nav a[aria-current] {
    background: var(--hover);
    color: var(--text);
  }
  .narrow {
    gap: 16px;
    padding: 32px max(24px, 50% - 520px);
    overflow-y: auto;
  }
  .narrow > :global(*) {
    flex-shrink: 0;
  }
</style>
