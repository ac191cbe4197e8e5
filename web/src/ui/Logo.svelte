<!-- The way home. -->
<script lang="ts"></script>

<a href="./" class="row" aria-label="lanewise: all sessions" title="All sessions">
  <svg viewBox="0 0 20 20" width="20" height="20" aria-hidden="true" stroke-width="2" stroke-linecap="round">
    <rect width="20" height="20" rx="5" fill="#3b63e0" />
    <path d="M5 6h10M5 14h10" stroke="#fff" />
    <path d="M5 10h5" stroke="#ffd166" />
  </svg>
  lanewise
</a>

<style>
  a {
    flex: none;
    gap: 7px;
    color: var(--text);
    font-size: 13.5px;
    font-weight: 650;
    letter-spacing: -0.01em;
  }
  a:hover {
    text-decoration: none;
  }
</style>
