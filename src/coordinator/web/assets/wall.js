import { follow, showRooms } from "./shared.js";

follow(showRooms);
navigator.wakeLock?.request().catch(() => {});
